"""Linear layers that reach the full float32 rate of a CPU with AVX-512."""

from typing import Any, TypeVar

import torch
from torch import Tensor, nn
from torch.backends import mkldnn
from torch.compiler import is_exporting
from torch.nn import functional as F

# Below this many multiplications, preparing oneDNN's kernel costs more than it saves.
_MIN_PRODUCTS = 2**25
_MIN_REPEATED_PRODUCTS = 2**22  # a batch's products share one kernel
_MIN_ROWS = 32  # MKL takes as long for fewer, since it first copies the weights
# With AVX2 alone MKL is as fast as oneDNN, and at some shapes three times as fast.
PREFERS_ONEDNN = torch.backends.cpu.get_cpu_capability() == "AVX512" and mkldnn.is_available()

Module = TypeVar("Module", bound=nn.Module)


def use_fast_linear(module: Module) -> Module:
    """Send each `nn.Linear` within a built module through `fast_linear`, in place."""
    for layer in module.modules():
        if type(layer) is nn.Linear:
            layer.__class__ = _FastLinear
    return module


def fast_linear(inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`F.linear`, computed by oneDNN when it is large and on a CPU.

    torch gives float32 products to MKL, which has half the speed on AMD processors with AVX-512.
    """
    if not _suits_onednn(inputs, weight):
        return F.linear(inputs, weight, bias)
    rows = inputs.numel() // weight.shape[1]
    if not rows or max(rows, _MIN_ROWS) * weight.numel() < _MIN_PRODUCTS:
        return F.linear(inputs, weight, bias)
    return _product(inputs, weight, bias)


def fast_bmm(left: Tensor, right: Tensor) -> Tensor:
    """`torch.bmm` of (B, M, K) and (B, K, N), one product at a time by oneDNN if they are large."""
    if not is_large_product(left, right):
        return torch.bmm(left, right)
    products = [_product(a, b, None) for a, b in zip(left, right.mT, strict=True)]
    return torch.stack(products) if len(products) > 1 else products[0][None]


def is_large_product(left: Tensor, right: Tensor) -> bool:
    """Whether `fast_bmm` takes these matrices one at a time."""
    return (
        _suits_onednn(left, right)
        and len(left) > 0
        and left.shape[1:].numel() * right.shape[2] >= _MIN_REPEATED_PRODUCTS
    )


def onednn_mm(left: Tensor, right: Tensor) -> Tensor:
    """One of the products that `is_large_product` approves, with no check and no gradient."""
    return _onednn_linear(left, right.T)


def _suits_onednn(left: Tensor, right: Tensor) -> bool:
    return (
        PREFERS_ONEDNN
        and not is_exporting()
        and left.device.type == "cpu"
        and left.dtype == right.dtype in (torch.float32, torch.bfloat16)
        and not torch.is_autocast_enabled("cpu")  # its casts happen within `F.linear`
    )


def _product(inputs: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    tensors = inputs, weight, bias
    if torch.is_grad_enabled() and any(x is not None and x.requires_grad for x in tensors):
        return _OneDNNLinear.apply(inputs, weight, bias)
    return _onednn_linear(inputs, weight, bias)


class _OneDNNLinear(torch.autograd.Function):
    """The operator that `torch.compile` uses for linear layers, with the gradient that it lacks."""

    @staticmethod
    def forward(context: Any, inputs: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        context.save_for_backward(inputs, weight)
        return _onednn_linear(inputs, weight, bias).detach()  # callers may change it in place

    @staticmethod
    def backward(context: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        (inputs, weight), needed = context.saved_tensors, context.needs_input_grad
        rows = upstream.reshape(-1, len(weight))
        return (
            _onednn_linear(upstream, weight.T) if needed[0] else None,
            _onednn_linear(rows.T, inputs.reshape(len(rows), -1).T) if needed[1] else None,
            rows.sum(dim=0) if needed[2] else None,
        )


def _onednn_linear(inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    # It reads a transposed weight where it lies, but ignores the stride of a bias.
    weight = weight if weight.T.is_contiguous() else weight.contiguous()
    bias = None if bias is None else bias.contiguous()
    return torch.ops.mkldnn._linear_pointwise.default(inputs, weight, bias, "none", [], "")


class _FastLinear(nn.Linear):
    def forward(self, inputs: Tensor) -> Tensor:
        return fast_linear(inputs, self.weight, self.bias)
