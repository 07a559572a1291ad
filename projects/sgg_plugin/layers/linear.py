"""Linear layers that reach a CPU's full float32 rate."""

from torch import Tensor, nn
from torch.compiler import is_exporting
from torch.nn import functional as F

# Below this many multiplications, preparing oneDNN's kernel costs more than it saves.
_MIN_PRODUCTS = 2**25


def fast_linear(inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`F.linear`, computed as a 1 x 1 convolution when it is large and on a CPU.

    torch gives convolutions to oneDNN and matrix products to MKL, which runs at half the speed
    on AMD processors.
    """
    if (
        is_exporting()
        or inputs.device.type != "cpu"
        or inputs.numel() * len(weight) < _MIN_PRODUCTS
    ):
        return F.linear(inputs, weight, bias)
    pixels = inputs.reshape(1, -1, 1, inputs.shape[-1]).permute(0, 3, 1, 2)  # channels last
    # Dilation cannot affect a 1 x 1 kernel, but without it one thread is sent back to MKL.
    outputs = F.conv2d(pixels, weight[:, :, None, None], bias, dilation=2)
    return outputs.permute(0, 2, 3, 1).reshape(*inputs.shape[:-1], len(weight))


class FastLinear(nn.Linear):
    """`nn.Linear` through `fast_linear`."""

    def forward(self, inputs: Tensor) -> Tensor:
        return fast_linear(inputs, self.weight, self.bias)
