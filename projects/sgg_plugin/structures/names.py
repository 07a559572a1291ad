"""Carrying ids from one list of names to another."""

from functools import lru_cache

import torch
from torch import Tensor


def translate_ids(ids: Tensor, source: tuple[str, ...], target: tuple[str, ...]) -> Tensor:
    """Positions in `source` to positions in `target`. -1 stands for no name, on both sides."""
    return ids if source == target else _table(source, target, ids.device)[ids]


@lru_cache(maxsize=64)
def _table(source: tuple[str, ...], target: tuple[str, ...], device: torch.device) -> Tensor:
    positions = {name: position for position, name in enumerate(target)}
    return torch.tensor([*(positions.get(name, -1) for name in source), -1], device=device)
