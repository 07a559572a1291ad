"""The geometry embedding of Relation Networks (Hu et al., 2018).

A query box i and a key box j, with centres (x, y) and sizes (w, h), give four numbers:

    log max(|x_i - x_j| / w_i, 0.001),  log max(|y_i - y_j| / h_i, 0.001),
    log(w_i / w_j),  log(h_i / h_j)

Each becomes 8 sines and 8 cosines. Only a linear map ever reads those 64 values, so the map is
applied here and the (N, N, 64) tensor is never built.
"""

from collections.abc import Iterator
from itertools import product

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from .linear import fast_bmm, onednn_mm

FREQUENCIES = 8
EMBEDDING_DIM = 4 * 2 * FREQUENCIES
_ANGLE_SCALE = 100.0
_MIN_OFFSET = 1e-3
_MIN_SIZE = 1e-6
_MIN_WEIGHT = 1e-6


def sinusoids(values: Tensor, frequencies: int) -> Tensor:
    """(..., 2 * frequencies): the sines, then the cosines, of `values / 1000^(k / frequencies)`."""
    angles = values[..., None] * _rates(frequencies, values)
    return torch.cat([angles.sin(), angles.cos()], dim=-1)


@torch.no_grad()
def favour_near_boxes(projection: nn.Linear) -> None:
    """Start the heads of a geometry projection on near boxes, some nearer than others.

    The slowest sine of each offset falls from 0 at one box's distance to -1 at none.
    """
    strength = 0.2
    projection.weight[:, [FREQUENCIES - 1, 3 * FREQUENCIES - 1]] = -strength
    projection.bias.copy_(-strength * torch.linspace(0.5, 1.3, projection.out_features))


class GeometryWeights:
    """`max(projection(embedding), 1e-6)` for each query and key, in float32 or better.

    Args:
        query_boxes, key_boxes: (B, N, 4) and (B, M, 4) as x1, y1, x2, y2. They get no gradient.
        projection: from `EMBEDDING_DIM` values to H heads.
    """

    def __init__(self, query_boxes: Tensor, key_boxes: Tensor, projection: nn.Linear) -> None:
        self.shape = projection.out_features, *query_boxes.shape[:2], key_boxes.shape[1]
        # Angles reach 700 radians, where a half-precision number has no fraction left.
        dtype = torch.promote_types(projection.weight.dtype, torch.float32)
        with torch.autocast(key_boxes.device.type, enabled=False):
            centres, sizes = _centres_and_sizes(query_boxes.detach().to(dtype))
            key_centres, key_sizes = _centres_and_sizes(key_boxes.detach().to(dtype))
            weight = projection.weight.to(dtype).view(-1, 2, 2, 2, FREQUENCIES).transpose(2, 3)
            offset_weight, size_weight = weight.flatten(3).unbind(dim=1)  # (H, sine or cosine, 16)
            # A sine is twice its term, and a cosine twice its term less 1.
            terms = _offset_terms(centres, key_centres, sizes)
            by_offset = fast_bmm(2 * offset_weight.flatten(1)[None], terms[None])
            bias = projection.bias - offset_weight[:, 1].sum(dim=1)
            self._by_offset = by_offset.view(self.shape)
            self._by_query, self._by_key = _size_factors(sizes, key_sizes, size_weight, bias)

    def whole(self) -> Tensor:
        """(H, B, N, M)."""
        with torch.autocast(self._by_key.device.type, enabled=False):
            by_size = fast_bmm(self._by_query.flatten(1, 2), self._by_key)
        by_size = by_size.unflatten(1, self._by_query.shape[1:3]).transpose(0, 1)
        return (self._by_offset + by_size).clamp_(min=_MIN_WEIGHT)

    def matrices(self) -> Iterator[Tensor]:
        """The (N, M) matrices of `whole`, each made when it is asked for, by `onednn_mm`."""
        for head, image in product(*map(range, self.shape[:2])):
            by_size = onednn_mm(self._by_query[image, head], self._by_key[image])
            yield by_size.add_(self._by_offset[head, image]).clamp_(min=_MIN_WEIGHT)


def _centres_and_sizes(boxes: Tensor) -> tuple[Tensor, Tensor]:
    """(B, N, 4) -> two of (2, B, N)."""
    low, high = boxes.permute(2, 0, 1).contiguous().chunk(2)
    return (low + high) / 2, (high - low).clamp(min=_MIN_SIZE)


def _offset_terms(centres: Tensor, key_centres: Tensor, sizes: Tensor) -> Tensor:
    """(32, B * N * M): `sin(a) / 2`, then `(cos(a) + 1) / 2`, for the 8 angles of both offsets.

    With t = tan(a / 2) these are t / (1 + t^2) and 1 / (1 + t^2), so one tangent yields both.
    """
    offsets = (centres[..., None] - key_centres[:, :, None]).abs_().div_(sizes[..., None])
    offsets = offsets.clamp_(min=_MIN_OFFSET).log_()
    rates = _ANGLE_SCALE / 2 * _rates(FREQUENCIES, offsets)
    sines, cosines = terms = offsets.new_empty(2, 2, FREQUENCIES, *offsets.shape[1:])
    tangents = torch.mul(offsets[:, None], rates[:, None, None, None], out=sines).tan_()
    torch.addcmul(tangents.new_ones(()), tangents, tangents, out=cosines).reciprocal_()
    sines.mul_(cosines)
    return terms.flatten(3).flatten(0, 2)


def _size_factors(
    sizes: Tensor, key_sizes: Tensor, weight: Tensor, bias: Tensor
) -> tuple[Tensor, Tensor]:
    """(B, H, N, 33) and (B, 33, M), whose product is `bias` plus the size ratios' weighted part.

    A log ratio is a difference a - b of two per-box values, and
    u sin(a - b) + v cos(a - b) = (v sin a - u cos a) sin b + (u sin a + v cos a) cos b.
    """
    (sin, cos), key_terms = _size_terms(sizes).chunk(2, dim=2), _size_terms(key_sizes)
    sin, cos, key_terms = (
        F.pad(x, (0, 1), value=1) for x in (sin.repeat(1, 1, 2), cos.repeat(1, 1, 2), key_terms)
    )
    u, v = weight.unbind(dim=1)
    for_sin, for_cos = torch.cat([v, u, bias[:, None]], 1), F.pad(torch.cat([-u, v], 1), (0, 1))
    query_factors = (for_sin[:, None] * sin[:, None]).addcmul_(for_cos[:, None], cos[:, None])
    return query_factors, key_terms.mT.contiguous()


def _size_terms(sizes: Tensor) -> Tensor:
    """(2, B, N) -> (B, N, 32): the sines, then the cosines, of the log width and height."""
    terms = sinusoids(_ANGLE_SCALE * sizes.log(), FREQUENCIES).unflatten(3, (2, FREQUENCIES))
    return terms.permute(1, 2, 3, 0, 4).flatten(2)


def _rates(frequencies: int, like: Tensor) -> Tensor:
    steps = torch.arange(frequencies, dtype=like.dtype, device=like.device)
    return 1000.0 ** -(steps / frequencies)
