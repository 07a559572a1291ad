"""A frozen network's large layers in bfloat16, which doubles their speed on a CPU that has it."""

from functools import cached_property

import torch
from torch import Tensor, nn
from torch.nn import functional as F

HAS_BFLOAT16 = torch.backends.mkldnn.is_available() and (
    torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported()
)


def use_bfloat16(network: nn.Module) -> None:
    """Make each linear and convolutional layer compute in bfloat16 on a CPU, in place.

    A layer converts a copy of its weights on first use, so they must not change afterwards.
    """
    for layer in network.modules():
        if isinstance(layer, nn.Linear):
            layer.__class__ = _Linear
        elif type(layer) is nn.Conv2d:
            layer.__class__ = _Conv2d


def attention_by_products(
    _module: nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Tensor | None,
    scaling: float,
    **_options: object,
) -> tuple[Tensor, None]:
    """Attention as transformers calls it: (B, heads, T, D) in, (B, T, heads, D) out.

    In bfloat16 on a CPU, it is twice as fast as torch's fused kernel.
    """
    logits = (query * scaling) @ key.mT
    weights = (logits if mask is None else logits + mask).softmax(dim=-1).to(value.dtype)
    return (weights @ value).transpose(1, 2).contiguous(), None


class _Linear(nn.Linear):
    def forward(self, inputs: Tensor) -> Tensor:
        if inputs.device.type != "cpu":
            return super().forward(inputs)
        bias = None if self.bias is None else self.bias.bfloat16()
        if inputs.requires_grad:  # oneDNN's own layout has no backward pass
            return F.linear(inputs.bfloat16(), self.rounded_weight, bias)
        linear = torch.ops.mkldnn._linear_pointwise
        return linear(inputs.bfloat16(), self.packed_weight, bias, "none", [], "")

    @cached_property
    def rounded_weight(self) -> Tensor:
        return self.weight.bfloat16()

    @cached_property
    def packed_weight(self) -> Tensor:
        """In oneDNN's layout, which torch would otherwise build anew on every call."""
        return torch.ops.mkldnn._reorder_linear_weight(self.weight.bfloat16(), 256)


class _Conv2d(nn.Conv2d):
    def forward(self, inputs: Tensor) -> Tensor:
        if inputs.device.type != "cpu":
            return super().forward(inputs)
        bias = None if self.bias is None else self.bias.bfloat16()
        return self._conv_forward(inputs.bfloat16(), self.rounded_weight, bias)

    @cached_property
    def rounded_weight(self) -> Tensor:
        return self.weight.bfloat16()
