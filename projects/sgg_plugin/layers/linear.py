"""Linear layers that reach the full float32 rate of a CPU with AVX-512."""

from collections.abc import Callable
from typing import Any, TypeVar

import torch
from torch import Tensor, nn
from torch.compiler import is_exporting
from torch.nn import functional as F

# Below this many multiplications, preparing oneDNN's kernel costs more than it saves.
_MIN_PRODUCTS = 2**25
# With AVX2 alone MKL is as fast as oneDNN, and at some shapes three times as fast.
PREFERS_ONEDNN = torch.backends.cpu.get_cpu_capability() == "AVX512"

Module = TypeVar("Module", bound=nn.Module)


def use_fast_linear(module: Module) -> Module:
    """Send each `nn.Linear` within a built module through `fast_linear`, in place."""
    for layer in module.modules():
        if type(layer) is nn.Linear:
            layer.__class__ = _FastLinear
    return module


def fast_linear(inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`F.linear`, computed as a 1 x 1 convolution when it is large and on a CPU.

    torch gives convolutions to oneDNN and matrix products to MKL, which runs at half the speed
    on AMD processors with AVX-512.
    """
    if (
        not PREFERS_ONEDNN
        or is_exporting()
        or inputs.device.type != "cpu"
        or torch.is_autocast_enabled("cpu")  # lower precisions go to oneDNN anyway
        or inputs.numel() * len(weight) < _MIN_PRODUCTS
    ):
        return F.linear(inputs, weight, bias)
    outputs = _LinearByConvolution.apply(inputs.reshape(-1, inputs.shape[-1]), weight, bias)
    return outputs if inputs.dim() == 2 else outputs.view(*inputs.shape[:-1], len(weight))


class _LinearByConvolution(torch.autograd.Function):
    """A convolution's own backward pass is several times slower than these two products."""

    @staticmethod
    def forward(context: Any, inputs: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        context.save_for_backward(inputs, weight)
        return _convolve(F.conv2d, inputs, weight, bias).detach()  # callers may change it in place

    @staticmethod
    def backward(context: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        (inputs, weight), needed = context.saved_tensors, context.needs_input_grad
        return (
            _convolve(F.conv_transpose2d, upstream, weight) if needed[0] else None,
            _convolve(F.conv_transpose2d, upstream.T, inputs) if needed[1] else None,
            upstream.sum(dim=0) if needed[2] else None,
        )


def _convolve(
    convolution: Callable[..., Tensor], rows: Tensor, kernel: Tensor, bias: Tensor | None = None
) -> Tensor:
    """`rows @ kernel.T` by `conv2d`, or `rows @ kernel` by `conv_transpose2d`."""
    pixels = rows.contiguous().view(1, len(rows), 1, -1).permute(0, 3, 1, 2)  # channels last
    # Dilation cannot affect a 1 x 1 kernel, but without it one thread is sent back to MKL.
    outputs = convolution(pixels, kernel[:, :, None, None], bias, dilation=2)
    return outputs.permute(0, 2, 3, 1).reshape(len(rows), -1)


class _FastLinear(nn.Linear):
    def forward(self, inputs: Tensor) -> Tensor:
        return fast_linear(inputs, self.weight, self.bias)
