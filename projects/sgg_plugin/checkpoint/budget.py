"""A limit on the tensors that building a model may create."""

from collections.abc import Callable, Sequence
from math import prod
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

_FACTORIES = (torch.empty, torch.zeros, torch.ones, torch.rand, torch.randn)
_LEAST_COST = 5_000  # so that a vast number of tiny layers is stopped too


class TensorBudget(TorchFunctionMode):
    """Within the block, new tensors may hold `elements` in all. Past that comes a `MemoryError`,
    before the memory is taken."""

    def __init__(self, elements: int) -> None:
        super().__init__()
        self.left = elements

    def __torch_function__(
        self, function: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        if function in _FACTORIES:
            size = kwargs.get("size", args[0] if args and isinstance(args[0], Sequence) else args)
            self.left -= max(prod(size), _LEAST_COST)
            if self.left < 0:
                raise MemoryError("it is far larger than the folder's weights")
        return function(*args, **kwargs)
