"""Attention among the boxes of an image, by appearance and geometry (Hu et al., 2018)."""

import math
from collections.abc import Callable, Iterable, Iterator

import torch
from torch import Tensor, nn

from ..errors import SggError
from .geometry_embedding import EMBEDDING_DIM, GeometryWeights
from .linear import fast_bmm, is_large_product, onednn_mm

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

    def geometry_weights(self, boxes: Tensor) -> Iterator[GeometryWeights]:
        """(H, B, n, N) for each few of `boxes` (B, N, 4) as queries, and all of them as keys."""
        step = max(_MIN_QUERIES, pairs_per_chunk(boxes.device) // max(1, boxes.shape[:2].numel()))
        return (GeometryWeights(chunk, boxes, self.geometry) for chunk in boxes.split(step, dim=1))


def attend(
    queries: Tensor,
    keys: Tensor,
    values: Tensor,
    geometry: Iterable[GeometryWeights | Tensor],
    is_key: Tensor | None,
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
    heads_and_images, mask = keys.shape[:2], None
    if is_key is not None:
        # A softmax over nothing is NaN, so an image without keys averages zeros instead.
        is_hidden = ~is_key & is_key.any(dim=1, keepdim=True)
        mask = torch.where(is_hidden, -torch.inf, 0.0).repeat(len(keys), 1)[:, None]
        values = values * is_key[..., None]
    queries, keys, values = (x.to(dtype).flatten(0, 1) for x in (queries, keys, values))
    # In base 2, because `exp2` is several times faster than `exp`.
    queries = queries * (queries.shape[-1] ** -0.5 / math.log(2))
    keys, values = keys.contiguous(), values.contiguous()

    chunks, start = [], 0
    with torch.autocast(keys.device.type, enabled=False):  # float16 would lose the 1e-6
        for weights in geometry:
            chunk = queries.narrow(1, start, weights.shape[2])
            mixed = _attend_chunk(chunk, keys, values, weights, mask)
            chunks.append(mixed.unflatten(0, heads_and_images).movedim(0, -2))
            start += weights.shape[2]
            del weights  # so that the next chunk takes its memory
    return torch.cat(chunks, dim=1).flatten(-2).to(output_dtype)


def pairs_per_chunk(device: torch.device) -> int:
    """How many box pairs to work on at once: few enough for a CPU's cache, or many for a GPU."""
    return 2**17 if device.type == "cpu" else 2**21


def _attend_chunk(
    queries: Tensor,
    keys: Tensor,
    values: Tensor,
    weights: GeometryWeights | Tensor,
    mask: Tensor | None,
) -> Tensor:
    """`_attention` of H * B matrices. Large ones go one at a time, and so stay in the cache."""
    if isinstance(weights, GeometryWeights):
        if is_large_product(queries, keys.mT) and not torch.is_grad_enabled():
            masks = [None] * len(keys) if mask is None else mask
            matrices = zip(queries, keys, values, weights.matrices(), masks, strict=True)
            return torch.stack([_attention(onednn_mm, *arguments) for arguments in matrices])
        weights = weights.whole()
    return _attention(fast_bmm, queries, keys, values, weights.flatten(0, 1), mask)


def _attention(
    multiply: Callable[[Tensor, Tensor], Tensor],
    queries: Tensor,
    keys: Tensor,
    values: Tensor,
    weights: Tensor,
    mask: Tensor | None,
) -> Tensor:
    """The mean of `values` (..., M, V) under `weights * 2^(queries . keys + mask)`: (..., N, V).

    Args:
        queries, keys: (..., N, K) and (..., M, K).
        weights: (..., N, M), positive.
        mask: (..., 1, M).
    """
    logits = multiply(queries, keys.mT)
    if mask is not None:
        logits += mask
    if logits.numel():
        logits -= logits.detach().amax(dim=-1, keepdim=True)
    shares = logits.exp2_() * weights if logits.requires_grad else logits.exp2_().mul_(weights)
    if values.shape[-1] < _MIN_COLUMNS:  # a product with few rows beats one with few columns
        return multiply(values.mT, shares.mT).mT / shares.sum(dim=-1, keepdim=True)
    return multiply(shares, values) / shares.sum(dim=-1, keepdim=True)
