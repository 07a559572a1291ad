"""Attention among the boxes of an image, by appearance and geometry (Hu et al., 2018)."""

import math
from collections.abc import Iterable, Iterator

import torch
from torch import Tensor, nn

from ..errors import SggError
from .geometry_embedding import EMBEDDING_DIM, geometry_weights
from .linear import fast_bmm, is_large_product

_MIN_QUERIES = 16
_MIN_COLUMNS = 32


class RelationModule(nn.Module):
    """What each box learns from the others, to be added to its features.

    In each head, box i averages the values of the keys j with weights proportional to
    `geometry(i, j) * exp(query_i . key_j / sqrt(key_dim))`. The heads are concatenated.

        relation = RelationModule(256)
        features = features + relation(features, boxes)  # (B, N, 256) and (B, N, 4)

    Args:
        dim: the width of the features, in and out.
        key_dim: the width of one head's queries and keys.
    """

    def __init__(self, dim: int, num_heads: int = 16, key_dim: int = 64) -> None:
        super().__init__()
        if dim % num_heads:
            raise SggError(f"{dim} features cannot be shared equally by {num_heads} heads")
        self.num_heads = num_heads
        self.query = nn.Linear(dim, num_heads * key_dim)
        self.key = nn.Linear(dim, num_heads * key_dim)
        self.value = nn.Linear(dim, dim)
        self.geometry = nn.Linear(EMBEDDING_DIM, num_heads)
        for layer in (self.query, self.key, self.value, self.geometry):
            nn.init.normal_(layer.weight, std=0.01)
            nn.init.zeros_(layer.bias)

    def forward(self, features: Tensor, boxes: Tensor, is_key: Tensor | None = None) -> Tensor:
        """Attend among each image's boxes.

        Args:
            features: (B, N, dim). Pad images that have fewer boxes with any finite value.
            boxes: (B, N, 4) as x1, y1, x2, y2.
            is_key: (B, N), false for padding and for boxes that no other box may see.

        Returns:
            (B, N, dim); zero for an image without keys.
        """
        return attend(*self.project(features), self.geometry_weights(boxes), is_key)

    def project(self, features: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The queries, keys and values of features (..., dim), each (heads, ..., width)."""
        queries, keys, values = (
            layer(features).unflatten(-1, (self.num_heads, -1)).movedim(-2, 0)
            for layer in (self.query, self.key, self.value)
        )
        return queries, keys, values

    def geometry_weights(self, boxes: Tensor) -> Iterator[Tensor]:
        """(H, B, n, N) for each few of `boxes` (B, N, 4) as queries, and all of them as keys."""
        step = max(_MIN_QUERIES, pairs_per_chunk(boxes.device) // max(1, boxes.shape[:2].numel()))
        return (geometry_weights(chunk, boxes, self.geometry) for chunk in boxes.split(step, dim=1))


def attend(
    queries: Tensor, keys: Tensor, values: Tensor, geometry: Iterable[Tensor], is_key: Tensor | None
) -> Tensor:
    """The attention of `RelationModule`, for callers that share work between its inputs.

    Args:
        queries, keys, values: (H, B, N, width), from `RelationModule.project`.
        geometry: (H, B, n, N) for consecutive queries, from `RelationModule.geometry_weights`.
        is_key: (B, N), or None if every box is a key.

    Returns:
        (B, N, H * width of the values).
    """
    output_dtype, dtype = values.dtype, torch.promote_types(values.dtype, torch.float32)
    # In base 2, because `exp2` is several times faster than `exp`.
    queries = queries.to(dtype) * (queries.shape[-1] ** -0.5 / math.log(2))
    keys, values, mask = keys.to(dtype).contiguous(), values.to(dtype).contiguous(), None
    if is_key is not None:
        # A softmax over nothing is NaN, so an image without keys averages zeros instead.
        is_hidden = ~is_key & is_key.any(dim=1, keepdim=True)
        mask = torch.where(is_hidden, -torch.inf, 0.0).repeat(len(keys), 1)[:, None]
        values = values * is_key[..., None]

    chunks, start = [], 0
    for weights in geometry:
        chunk = queries.narrow(2, start, weights.shape[2]).flatten(0, 1)
        with torch.autocast(keys.device.type, enabled=False):  # float16 would lose the 1e-6
            mixed = _attention(
                chunk, keys.flatten(0, 1), values.flatten(0, 1), weights.flatten(0, 1), mask
            )
        chunks.append(mixed.unflatten(0, keys.shape[:2]).movedim(0, -2))
        start += weights.shape[2]
        del weights  # so that the next chunk takes its memory
    return torch.cat(chunks, dim=1).flatten(-2).to(output_dtype)


def pairs_per_chunk(device: torch.device) -> int:
    """How many box pairs to work on at once: few enough for a CPU's cache, or many for a GPU."""
    return 2**17 if device.type == "cpu" else 2**21


def _attention(
    queries: Tensor, keys: Tensor, values: Tensor, weights: Tensor, mask: Tensor | None
) -> Tensor:
    """The mean of `values` (G, M, V) under `weights * 2^(queries . keys + mask)`, as (G, N, V).

    Args:
        queries, keys: (G, N, K) and (G, M, K).
        weights: (G, N, M), positive.
        mask: (G, 1, M).
    """
    if len(queries) > 1 and is_large_product(queries, keys.mT):  # so that one stays in the cache
        masks = [None] * len(queries) if mask is None else mask.split(1)
        groups = zip(*(x.split(1) for x in (queries, keys, values, weights)), masks, strict=True)
        return torch.cat([_attention(*group) for group in groups])
    logits = fast_bmm(queries, keys.mT)
    if mask is not None:
        logits += mask
    if logits.numel():
        logits -= logits.detach().amax(dim=2, keepdim=True)
    shares = logits.exp2_() * weights if logits.requires_grad else logits.exp2_().mul_(weights)
    if values.shape[2] < _MIN_COLUMNS:  # a product with few rows beats one with few columns
        return fast_bmm(values.mT, shares.mT).mT / shares.sum(dim=2, keepdim=True)
    return fast_bmm(shares, values) / shares.sum(dim=2, keepdim=True)
