"""Telling networks apart by their weights and settings."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

_NO_SETTINGS = set(vars(nn.Module())) - {"_modules"} | {"cache"}


def tensor_digest(tensors: Iterable[Tensor], context: str = "") -> str:
    """A hash of the tensors' shapes, types and values, and of `context`."""
    digest = hashlib.sha256(context.encode())
    for tensor in tensors:
        digest.update(repr((tensor.shape, tensor.dtype)).encode())
        digest.update(tensor.detach().cpu().flatten().contiguous().view(torch.uint8).numpy())
    return digest.hexdigest()


def settings_of(value: Any) -> Any:
    """Every plain value that can be reached from `value`: thresholds, sizes, class names.

    Parameters, buffers, a `cache` attribute and cached properties are left out.
    """
    if isinstance(value, str | int | float | None):
        return value
    if isinstance(value, Tensor):
        return tensor_digest([value])
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, Mapping):
        return [(key, settings_of(entry)) for key, entry in value.items()]
    if isinstance(value, Sequence):
        return [settings_of(entry) for entry in value]
    attributes = {
        name: attribute
        for name, attribute in getattr(value, "__dict__", {}).items()
        if name not in _NO_SETTINGS
        and not isinstance(getattr(type(value), name, None), cached_property)
    }
    return getattr(value, "__qualname__", type(value).__qualname__), settings_of(attributes)
