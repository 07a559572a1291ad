"""Carrying ids and per-class columns from one list of names to another."""

from functools import lru_cache

import torch
from torch import Tensor
from torch.nn import functional as F

Names = tuple[str, ...]


def translate_ids(ids: Tensor, source: Names, target: Names) -> Tensor:
    """Positions in `source` to positions in `target`. -1 stands for no name, on both sides."""
    return ids if source == target else _table(source, target, ids.device)[ids]


def translate_columns(scores: Tensor, source: Names, target: Names) -> Tensor:
    """(N, len(source)) to (N, len(target)), with zeros for the names that `source` lacks."""
    if source == target:
        return scores
    return F.pad(scores, (0, 1))[:, _table(target, source, scores.device)[:-1]]


@lru_cache(maxsize=64)
@torch.inference_mode(False)  # training may use the cached table later
def _table(source: Names, target: Names, device: torch.device) -> Tensor:
    positions = {name: position for position, name in enumerate(target)}
    return torch.tensor([*(positions.get(name, -1) for name in source), -1], device=device)
