"""Running a function over many rows in the memory that a few of them take."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable


def map_chunks(
    function: Callable[[slice], Tensor], rows: int, step: int, inputs: list[Tensor]
) -> Tensor:
    """`function` of each `step` of the rows, concatenated. The backward pass runs it again.

    `torch.utils.checkpoint` would keep a small graph for each chunk, and those pin the freed
    memory between them: gigabytes of it on a CPU.

    Args:
        inputs: all that `function` reads and that may need a gradient. None of them may have been
            computed from another.
    """
    chunks = [slice(start, start + step) for start in range(0, max(1, rows), step)]
    return _Recomputed.apply(function, rows, chunks, *(x for x in inputs if x.requires_grad))


class _Recomputed(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        function: Callable[[slice], Tensor],
        rows: int,
        chunks: list[slice],
        *inputs: Tensor,
    ) -> Tensor:
        first = function(chunks[0])
        result = first.new_empty(rows, *first.shape[1:])
        result[chunks[0]] = first
        for chunk in chunks[1:]:
            result[chunk] = function(chunk)
        device = result.device.type
        precision = torch.get_autocast_dtype(device), torch.is_autocast_enabled(device)
        ctx.autocast = torch.autocast(device, *precision, cache_enabled=False)
        ctx.function, ctx.chunks, ctx.inputs = function, chunks, inputs
        return result

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        totals = [
            torch.zeros_like(tensor, dtype=_at_least_float32(tensor)) for tensor in ctx.inputs
        ]
        for chunk in ctx.chunks:
            with torch.enable_grad(), ctx.autocast:
                part = ctx.function(chunk)
            gradients = torch.autograd.grad(part, ctx.inputs, upstream[chunk])
            for total, gradient in zip(totals, gradients, strict=True):
                total += gradient
        return None, None, None, *totals


def _at_least_float32(tensor: Tensor) -> torch.dtype:
    return torch.promote_types(tensor.dtype, torch.float32)
