"""The geometry embedding of Relation Networks (Hu et al., 2018).

A query box i and a key box j, with centres (x, y) and sizes (w, h), give four numbers:

    log max(|x_i - x_j| / w_i, 0.001),  log max(|y_i - y_j| / h_i, 0.001),
    log(w_i / w_j),  log(h_i / h_j)

Each becomes 8 sines and 8 cosines. Only a linear map ever reads those 64 values, so the map is
applied here and the (N, N, 64) tensor is never built.
"""

import math

import torch
from torch import Tensor, nn

FREQUENCIES = 8
EMBEDDING_DIM = 4 * 2 * FREQUENCIES
_ANGLE_SCALE = 100.0
_MIN_OFFSET = 1e-3
_MIN_SIZE = 1e-6
_MIN_WEIGHT = 1e-6
_MIN_QUERIES = 16


def sinusoids(values: Tensor, frequencies: int) -> Tensor:
    """The sines, then the cosines, of `values / 1000^(k / frequencies)` for each k.

    Args:
        values: (A, ...).

    Returns:
        (A, 2 * frequencies, ...).
    """
    steps = torch.arange(2 * frequencies, dtype=values.dtype, device=values.device)
    steps = steps.view(-1, *[1] * (values.dim() - 1))
    rates = 1000.0 ** -(steps % frequencies / frequencies)
    # A cosine is a sine a quarter turn on, so one pass fills both halves.
    phases = (steps / frequencies).floor() * (math.pi / 2)
    return (values.unsqueeze(1) * rates).add_(phases).sin_()


@torch.no_grad()
def favour_near_boxes(projection: nn.Linear) -> None:
    """Start the heads of a geometry projection on near boxes, some nearer than others.

    The slowest sine of each offset falls from 0 at one box's distance to -1 at none.
    """
    strength = 0.2
    projection.weight[:, [FREQUENCIES - 1, 3 * FREQUENCIES - 1]] = -strength
    projection.bias.copy_(-strength * torch.linspace(0.5, 1.3, projection.out_features))


def pairs_per_chunk(device: torch.device) -> int:
    """How many box pairs to work on at once: few enough for a CPU's cache, or many for a GPU."""
    return 2**15 if device.type == "cpu" else 2**21


def geometry_log_weights(boxes: Tensor, projections: list[nn.Linear]) -> list[Tensor]:
    """`log max(projection(embedding), 1e-6)` of each ordered pair, for each projection.

    Args:
        boxes: (B, N, 4) as x1, y1, x2, y2. They get no gradient.
        projections: maps from `EMBEDDING_DIM` values to H heads. They share the embedding.

    Returns:
        One (H, B, N queries, N keys) for each projection, in float32 or better.
    """
    if not projections:
        return []
    # Angles reach 700 radians, where a half-precision number has no fraction left.
    dtype = torch.promote_types(projections[0].weight.dtype, torch.float32)
    with torch.autocast(boxes.device.type, enabled=False):
        weight = torch.cat([projection.weight for projection in projections]).to(dtype)
        bias = torch.cat([projection.bias for projection in projections]).to(dtype)
        log_weights = _log_weights(boxes.detach().to(dtype), weight, bias)
    return list(log_weights.split([projection.out_features for projection in projections]))


def _log_weights(boxes: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    heads, (batch, count, _) = len(weight), boxes.shape
    low, high = boxes.permute(2, 0, 1).contiguous().chunk(2)
    centres, sizes = (low + high) / 2, (high - low).clamp(min=_MIN_SIZE)  # (2, B, N)
    offset_weight, size_weight = weight.chunk(2, dim=1)
    query_factors, key_factors = _size_factors(sizes, size_weight)

    def weights_of(queries: slice) -> Tensor:
        offsets = (centres[:, :, queries, None] - centres[:, :, None]).abs_()
        offsets = offsets.div_(sizes[:, :, queries, None]).clamp_(min=_MIN_OFFSET).log_()
        embedded = sinusoids(offsets.mul_(_ANGLE_SCALE), FREQUENCIES).flatten(0, 1)
        weights = (query_factors[:, :, queries] @ key_factors).flatten(1)
        weights = weights.addmm_(offset_weight, embedded.flatten(1)).add_(bias[:, None])
        return weights.view(heads, *offsets.shape[1:]).clamp_(min=_MIN_WEIGHT)

    step = max(_MIN_QUERIES, pairs_per_chunk(boxes.device) // max(1, batch * count))
    chunks = [slice(start, start + step) for start in range(0, max(1, count), step)]
    if query_factors.requires_grad:
        return torch.cat([weights_of(queries).log() for queries in chunks], dim=2)
    log_weights = boxes.new_empty(heads, batch, count, count)
    for queries in chunks:
        torch.log(weights_of(queries), out=log_weights[:, :, queries])
    return log_weights


def _size_factors(sizes: Tensor, weight: Tensor) -> tuple[Tensor, Tensor]:
    """(H, B, N, 32) and (B, 32, N), whose product is the weighted embedding of the size ratios.

    A log ratio is a difference a - b of two per-box values, and
    u sin(a - b) + v cos(a - b) = (v sin a - u cos a) sin b + (u sin a + v cos a) cos b.
    """
    embedded = sinusoids(_ANGLE_SCALE * sizes.log(), FREQUENCIES).permute(2, 3, 0, 1)
    sin, cos = embedded.contiguous().chunk(2, dim=-1)  # (B, N, 2, 8)
    u, v = weight.view(-1, 1, 1, 2, 2 * FREQUENCIES).chunk(2, dim=-1)
    query_factors = torch.cat([v, u], -1) * torch.cat([sin, sin], -1)
    query_factors = query_factors.addcmul(torch.cat([-u, v], -1), torch.cat([cos, cos], -1))
    return query_factors.flatten(3), embedded.flatten(2).mT
