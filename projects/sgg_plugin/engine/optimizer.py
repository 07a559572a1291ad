"""Which parameters train, and how fast."""

from collections import defaultdict
from collections.abc import Mapping
from fnmatch import fnmatchcase
from math import prod
from typing import Any

from torch import nn


def parameter_groups(
    model: nn.Module, base_lr: float, lr_factors: Mapping[str, float] | None = None
) -> list[dict[str, Any]]:
    """Groups for a torch optimiser. Biases, norms and lookup priors get no weight decay.

    Args:
        lr_factors: patterns of parameter names, such as `*bias`. The factors of all matching
            patterns multiply the learning rate.
    """
    groups = defaultdict(list)
    for name, parameter in model.named_parameters():
        if parameter.requires_grad:
            factors = (lr_factors or {}).items()
            factor = prod(each for pattern, each in factors if fnmatchcase(name, pattern))
            groups[factor, parameter.dim() > 1 and not name.endswith("bias")].append(parameter)
    return [
        {"params": parameters, "lr": base_lr * factor} | ({} if decays else {"weight_decay": 0.0})
        for (factor, decays), parameters in groups.items()
    ]
