"""Rewriting a frozen network into a faster one that computes the same function."""

from itertools import pairwise
from typing import Any

import torch
from torch import nn
from torch.nn.utils.fusion import fuse_conv_bn_weights

from .linear import PREFERS_ONEDNN, use_fast_linear


def fuse_for_inference(network: Any) -> Any:
    """Fold batch norms into convolutions and pick the fastest CPU kernels, in place.

    A batch norm that directly follows a convolution must be fed by it alone.
    """
    for parent in list(network.modules()):
        for (_, conv), (name, norm) in pairwise(list(parent.named_children())):
            if isinstance(conv, nn.Conv2d) and hasattr(norm, "running_var"):
                statistics = norm.running_mean, norm.running_var, getattr(norm, "eps", 1e-5)
                conv.weight, conv.bias = fuse_conv_bn_weights(
                    conv.weight, conv.bias, *statistics, norm.weight, norm.bias
                )
                setattr(parent, name, nn.Identity())
        if PREFERS_ONEDNN and isinstance(parent, nn.Conv2d) and parent.kernel_size == (1, 1):
            # Dilation cannot affect a 1 x 1 kernel, but without it one thread is sent to MKL.
            parent.dilation = (2, 2)
    return use_fast_linear(network).to(memory_format=torch.channels_last).requires_grad_(False)
