"""Which parameters train, and how fast."""

from collections.abc import Mapping
from fnmatch import fnmatchcase
from math import prod
from typing import Any

from detectron2.solver.build import get_default_optimizer_params, reduce_param_groups
from torch import nn, optim


def parameter_groups(
    model: nn.Module, base_lr: float, lr_factors: Mapping[str, float] | None = None
) -> list[dict[str, Any]]:
    """Groups for a torch optimiser. Biases, norms and lookup priors get no weight decay.

    Args:
        lr_factors: patterns of parameter names, such as `*bias`. The factors of all matching
            patterns multiply the learning rate.
    """
    factors, groups = (lr_factors or {}).items(), []
    for name, parameter in model.named_parameters():
        if parameter.requires_grad:
            lr = base_lr * prod(factor for pattern, factor in factors if fnmatchcase(name, pattern))
            groups.append({"params": [parameter], "lr": lr})
            if parameter.dim() < 2 or name.endswith("bias"):  # also scales and lookup tables
                groups[-1]["weight_decay"] = 0.0
    # These come last, so the parameters keep the model's order, which checkpoints rely on.
    groups += get_default_optimizer_params(model, weight_decay_norm=0.0, weight_decay_bias=0.0)
    return reduce_param_groups(groups)


def clipped_sgd(params: list[dict[str, Any]], max_norm: float, **options: Any) -> optim.SGD:
    """SGD that first limits the norm of the whole gradient. detectron2 clips tensor by tensor."""
    optimizer = optim.SGD(params, **options)
    parameters = [parameter for group in optimizer.param_groups for parameter in group["params"]]

    def clip(*_: Any) -> None:
        nn.utils.clip_grad_norm_(parameters, max_norm)

    optimizer.register_step_pre_hook(clip)
    return optimizer
