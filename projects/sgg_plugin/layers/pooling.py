"""RoIAlign as a sparse weighted gather, for single boxes and for the unions of pairs."""

from collections.abc import Mapping, Sequence

import torch
from detectron2.layers import ShapeSpec
from torch import Tensor
from torch.nn import functional as F

from .boxes import enclosing_boxes

SAMPLES = 2  # a bin averages SAMPLES x SAMPLES bilinear samples


class FeaturePool:
    """Pools boxes from a feature pyramid.

    It equals detectron2's `ROIPooler` with "ROIAlignV2" and a sampling ratio of 2, but reads whole
    channel rows, which is several times faster.

    Args:
        maps: (B, C, H, W) each, finest first.
        strides: the maps' strides, each twice the one before.
    """

    def __init__(self, maps: Sequence[Tensor], strides: Sequence[int], size: int) -> None:
        tables = [feature_map.permute(0, 2, 3, 1).flatten(0, 2) for feature_map in maps]
        self.table = torch.cat(tables) if len(tables) > 1 else tables[0].contiguous()
        self.size = size
        device = self.table.device
        self.strides = torch.tensor(strides, device=device)
        self.extents = torch.tensor(
            [feature_map.shape[:1:-1] for feature_map in maps], device=device
        )
        self.first_rows = torch.tensor([0, *map(len, tables[:-1])], device=device).cumsum(0)
        self.steps = (torch.arange(size * SAMPLES, device=device) + 0.5) / (size * SAMPLES)

    @classmethod
    def from_shapes(
        cls, features: Mapping[str, Tensor], shapes: Mapping[str, ShapeSpec], size: int
    ) -> "FeaturePool":
        """Over those of `features` that a detector's `output_shape` lists."""
        strides = [shape.stride for shape in shapes.values()]
        return cls([features[name] for name in shapes], strides, size)

    def __call__(self, boxes: Tensor, image_index: Tensor) -> Tensor:
        """(R, 4) boxes in the (R,) images -> (R, size * size * C), with channels last."""
        return self._pool(boxes, image_index, self._level(boxes))

    def from_all_levels(self, boxes: Tensor, image_index: Tensor) -> Tensor:
        """Each box pooled from every map: (R, maps * C, size, size), in channels-last memory."""
        shape = (len(boxes), self.size, self.size, self.table.shape[1])
        levels = (torch.full_like(image_index, level) for level in range(len(self.strides)))
        maps = [self._pool(boxes, image_index, level).view(shape) for level in levels]
        return torch.cat(maps, dim=3).permute(0, 3, 1, 2)

    def _pool(self, boxes: Tensor, image_index: Tensor, level: Tensor) -> Tensor:
        extent = self.extents[level]
        cells, weights = self._taps(boxes / self.strides[level, None] - 0.5, extent)
        first_row = self.first_rows[level] + image_index * extent[:, 0] * extent[:, 1]
        row_starts = first_row[:, None, None] + cells[:, 1] * extent[:, 0, None, None]

        rows = row_starts[:, :, None, :, None] + cells[:, 0, None, :, None, :]
        shares = weights[:, 1, :, None, :, None] * weights[:, 0, None, :, None, :]
        taps = (2 * SAMPLES) ** 2
        if torch.compiler.is_exporting():  # in ONNX, `embedding_bag` is a loop over the bins
            return (self.table[rows] * shares[..., None]).sum(dim=(3, 4)).flatten(1)
        pooled = F.embedding_bag(
            rows.reshape(-1, taps),
            self.table,
            per_sample_weights=shares.reshape(-1, taps).to(self.table.dtype),
            mode="sum",
        )
        return pooled.view(boxes.shape[0], self.size**2 * self.table.shape[1])

    def _level(self, boxes: Tensor) -> Tensor:
        """A box of 224 x 224 pixels reads stride 16, as in the FPN paper."""
        side = (boxes[:, 2:] - boxes[:, :2]).clamp(min=0).prod(dim=1).sqrt()
        level = torch.log2(side / 224 * (16 / self.strides[0]) + 1e-8).floor()
        return level.clamp(0, len(self.strides) - 1).long()

    def _taps(self, boxes: Tensor, extent: Tensor) -> tuple[Tensor, Tensor]:
        """The cells that each bin reads along x and y, and their weights: (R, 2, size, taps)."""
        start, end, extent = boxes[:, :2, None], boxes[:, 2:, None], extent[:, :, None]
        positions = start + (end - start) * self.steps
        inside = (positions >= -1) & (positions <= extent)
        positions = positions.clamp(min=0).minimum(extent - 1)
        low = positions.long()
        cells = torch.stack([low, (low + 1).minimum(extent - 1)], dim=-1)
        weights = torch.stack([1 - (positions - low), positions - low], dim=-1)
        shape = (-1, 2, self.size, 2 * SAMPLES)
        return cells.view(shape), (weights * inside[..., None] / SAMPLES).view(shape)


def distinct_unions(boxes: Tensor, pairs: Tensor) -> tuple[Tensor, Tensor]:
    """One pair (U, 2) for each union among `pairs` (P, 2), and each pair's union (P,).

    A pair shares its union with its reverse, and a box is its own union with all that it contains.
    """
    pair_boxes = boxes[pairs]
    contains = (pair_boxes == enclosing_boxes(pair_boxes[:, 0], pair_boxes[:, 1])[:, None]).all(
        dim=2
    )
    first = torch.where(contains[:, 1], pairs[:, 1], pairs[:, 0])
    second = torch.where(contains[:, 0], first, pairs[:, 1])
    count = boxes.shape[0]
    keys = torch.minimum(first, second) * count + torch.maximum(first, second)
    keys, union_of_pair = torch.unique(keys, return_inverse=True)
    lower = keys // count  # and no `%`, which the ONNX exporter cannot take with a box count
    return torch.stack([lower, keys - lower * count], dim=1), union_of_pair
