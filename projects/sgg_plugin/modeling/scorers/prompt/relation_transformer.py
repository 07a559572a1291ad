"""The image encoder: a transformer over a pair, its union and the regions that overlap it."""

from collections.abc import Mapping
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ....errors import SggError
from ....layers.boxes import aligned_iou, enclosing_boxes
from ....layers.padding import pad
from ....layers.pooling import FeaturePool
from ....structures import Scenes
from ...detectors import Detector

ANCHOR, UNION, CONTEXT = range(3)


class Regions(NamedTuple):
    """N boxes with their (N, D) features, and (B, most boxes) each image's rows, padded with -1."""

    scenes: Scenes
    pool: FeaturePool
    features: Tensor
    rows: Tensor


class Encoded(NamedTuple):
    """The transformer's outputs for P pairs with M context slots each.

    Attributes:
        triples: (P, 3, D) outputs at the first anchor, the union and the second anchor.
        context: (P, M, D) outputs at the context; M is 0 unless regions were masked.
        context_rows: (P, M) the slots' regions, or -1.
    """

    triples: Tensor
    context: Tensor
    context_rows: Tensor


class RelationTransformer(nn.Module):
    """Encodes a pair of regions, its anchors, with their union and the regions around them.

    It runs twice for a pair: on [anchor, anchor, context] and on [union, context].
    Only their positions tell the two anchors apart, so a pair and its reverse share both runs.

    Args:
        strides: the detector's feature maps and their strides, finest first.
        channels: the width of those maps.
        context: the most regions read beside a pair; those that overlap its union most.
    """

    def __init__(
        self,
        strides: Mapping[str, int],
        channels: int,
        width: int = 256,
        layers: int = 2,
        heads: int = 4,
        pool_size: int = 7,
        context: int = 8,
    ) -> None:
        super().__init__()
        if layers < 1 or width % heads:
            raise SggError("the relation transformer needs a layer, and a width that heads divides")
        self.strides, self.channels = dict(strides), channels
        self.width, self.heads, self.pool_size, self.context = width, heads, pool_size, context
        self.appearance = nn.Sequential(
            mlp(channels * pool_size**2, 2 * width, width), nn.LayerNorm(width)
        )
        self.position = nn.Sequential(mlp(7, width, width), nn.LayerNorm(width))
        self.kinds = nn.Parameter(0.5 * torch.randn(3, width))
        self.mask_token = nn.Parameter(torch.zeros(width))
        self.layers = nn.ModuleList(_Layer(width, heads) for _ in range(layers))
        self.norm = nn.LayerNorm(width)

    def require_features(self, detector: Detector) -> None:
        """Refuse a detector that lacks the maps that this reads."""
        available = {name: (x.stride, x.channels) for name, x in detector.output_shape().items()}
        required = {name: (stride, self.channels) for name, stride in self.strides.items()}
        if not required or not required.items() <= available.items():
            raise SggError(
                f"the relation transformer reads the maps {required}, as (stride, channels), but "
                f"the detector gives {available}"
            )

    def regions(self, scenes: Scenes) -> Regions:
        """The boxes with their pooled features."""
        maps = [scenes.features[name] for name in self.strides]
        pool = FeaturePool(maps, list(self.strides.values()), self.pool_size)
        features = self.appearance(pool(scenes.boxes, scenes.image_index))
        rows = torch.arange(len(features), device=features.device)
        return Regions(scenes, pool, features, pad(rows, scenes.counts, -1))

    def forward(self, regions: Regions, pairs: Tensor) -> Tensor:
        """(P, 2) subjects and objects -> (P, 3, D) at the subject, the union and the object."""
        count = len(regions.features)
        ordered = pairs.sort(dim=1).values
        keys, of_pair = torch.unique(ordered[:, 0] * count + ordered[:, 1], return_inverse=True)
        anchors = torch.stack([keys // count, keys % count], dim=1)
        unions = enclosing_boxes(*regions.scenes.boxes[anchors].unbind(dim=1))
        triples = self.encode(regions, anchors, unions).triples[of_pair]
        return torch.where((pairs[:, 0] > pairs[:, 1])[:, None, None], triples.flip(1), triples)

    def encode(
        self, regions: Regions, anchors: Tensor, unions: Tensor, masked: Tensor | None = None
    ) -> Encoded:
        """Run the transformer on P pairs.

        Args:
            anchors: (P, 2) regions. Both may be the same.
            unions: (P, 4) the boxes around them.
            masked: (N,) regions whose appearance is hidden where they are context.
        """
        boxes, image = regions.scenes.boxes, regions.scenes.image_index[anchors[:, 0]]
        rows = self._context_rows(regions.rows[image], boxes, anchors, unions)
        roi_features = regions.features[rows]
        if masked is not None:
            roi_features = torch.where(masked[rows, None], self.mask_token, roi_features)
        context = self._tokens(roi_features, boxes[rows], unions, CONTEXT)
        anchor_tokens = self._tokens(regions.features[anchors], boxes[anchors], unions, ANCHOR)
        union_token = self.appearance(regions.pool(unions, image))
        union_token = self._tokens(union_token[:, None], unions[:, None], unions, UNION)

        anchor_tokens = self._run(anchor_tokens, context, rows >= 0, outputs=2)
        union_token = self._run(
            union_token, context, rows >= 0, outputs=1 if masked is None else None
        )
        return Encoded(
            torch.stack([anchor_tokens[:, 0], union_token[:, 0], anchor_tokens[:, 1]], 1),
            union_token[:, 1:],
            rows,
        )

    def _context_rows(self, rows: Tensor, boxes: Tensor, anchors: Tensor, unions: Tensor) -> Tensor:
        is_other = (rows >= 0) & (rows[:, :, None] != anchors[:, None]).all(dim=2)
        overlaps = aligned_iou(boxes[rows], unions[:, None]) * is_other
        best = overlaps.topk(min(self.context, rows.shape[1]), dim=1)
        return rows.gather(1, best.indices).where(best.values > 0, -1)

    def _tokens(self, roi_features: Tensor, boxes: Tensor, unions: Tensor, kind: int) -> Tensor:
        return (
            roi_features
            + self.position(relative_positions(boxes, unions[:, None]))
            + self.kinds[kind]
        )

    def _run(
        self, leading: Tensor, context: Tensor, present: Tensor, outputs: int | None
    ) -> Tensor:
        tokens = torch.cat([leading, context], dim=1)
        present = F.pad(present, (leading.shape[1], 0), value=True)
        for layer in self.layers:
            tokens = layer(tokens, present, outputs if layer is self.layers[-1] else None)
        return self.norm(tokens)


class _Layer(nn.Module):
    """`nn.TransformerEncoderLayer` with `norm_first`, which can skip outputs that nobody reads."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.attention_norm, self.mlp_norm = nn.LayerNorm(width), nn.LayerNorm(width)
        self.query, self.key_value = nn.Linear(width, width), nn.Linear(width, 2 * width)
        self.output, self.mlp = nn.Linear(width, width), mlp(width, 2 * width, width)

    def forward(self, tokens: Tensor, present: Tensor, outputs: int | None) -> Tensor:
        """(P, T, D) tokens and (P, T) which are no padding -> the first `outputs` tokens."""
        normed = self.attention_norm(tokens)
        query, key, value = (
            x.unflatten(2, (self.heads, -1)).transpose(1, 2)
            for x in (self.query(normed[:, :outputs]), *self.key_value(normed).chunk(2, dim=2))
        )
        attended = F.scaled_dot_product_attention(query, key, value, present[:, None, None])
        tokens = tokens[:, :outputs] + self.output(attended.transpose(1, 2).flatten(2))
        return tokens + self.mlp(self.mlp_norm(tokens))


def mlp(inputs: int, hidden: int, outputs: int) -> nn.Sequential:
    """Two linear layers with a ReLU between."""
    return nn.Sequential(nn.Linear(inputs, hidden), nn.ReLU(), nn.Linear(hidden, outputs))


def relative_positions(boxes: Tensor, frames: Tensor) -> Tensor:
    """(..., 4), (..., 4) -> (..., 7): a box's corners and size in its frame, and its aspect."""
    sides, frame_sides = ((x[..., 2:] - x[..., :2]).clamp(min=1) for x in (boxes, frames))
    corners = (boxes - frames[..., :2].tile(2)) / frame_sides.tile(2)
    aspect = sides[..., :1] / sides[..., 1:]
    return torch.cat([(2 * corners - 1).asinh(), (sides / frame_sides).log(), aspect.log()], -1)
