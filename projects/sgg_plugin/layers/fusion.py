"""Rewriting a frozen network into a faster one that computes the same function."""

from itertools import pairwise
from typing import Any

import torch
from torch import nn
from torch.nn.utils.fusion import fuse_conv_bn_weights

from .linear import FastLinear


def fuse_for_inference(network: Any) -> Any:
    """In place. A batch norm that directly follows a convolution must be fed by it alone."""
    for parent in list(network.modules()):
        children = list(parent.named_children())
        for (_, conv), (name, norm) in pairwise(children):
            if isinstance(conv, nn.Conv2d) and hasattr(norm, "running_var"):
                statistics = norm.running_mean, norm.running_var, getattr(norm, "eps", 1e-5)
                conv.weight, conv.bias = fuse_conv_bn_weights(
                    conv.weight, conv.bias, *statistics, norm.weight, norm.bias
                )
                setattr(parent, name, nn.Identity())
        for name, child in children:
            if type(child) is nn.Linear:
                fast = FastLinear(child.in_features, child.out_features, device="meta")
                fast.weight, fast.bias = child.weight, child.bias
                setattr(parent, name, fast)
            elif isinstance(child, nn.Conv2d) and child.kernel_size == (1, 1):
                child.dilation = (2, 2)  # see `fast_linear`
    return network.to(memory_format=torch.channels_last).requires_grad_(False)
