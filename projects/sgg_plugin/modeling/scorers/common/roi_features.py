"""The appearance of each box, and of each pair's union."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn

from ....errors import SggError
from ....layers.boxes import enclosing_boxes
from ....layers.pooling import FeaturePool, distinct_unions
from ....structures import Scenes
from ...detectors import Detector
from ..box_head import BoxHead
from .objects import relative_corners

UnionFeatures = Callable[[Tensor], Tensor]


class RoIFeatures(nn.Module):
    """Two box heads: one for boxes, and one for a pair's union plus a drawing of its two boxes.

    If the detector has no feature maps, boxes get zeros, and pairs the drawing alone.

    Args:
        detector: gives the maps' shapes and the box heads' starting weights. It is not kept.
        channels: the width of the union's map and of the drawing.
    """

    def __init__(self, detector: Detector, dim: int, pool_size: int, channels: int) -> None:
        super().__init__()
        self.shapes, self.dim, self.pool_size = detector.output_shape(), dim, pool_size
        widths = [shape.channels for shape in self.shapes.values()]
        if len(set(widths)) > 1:
            raise SggError(f"the detector's feature maps must have one width, not {widths}")
        if widths:
            self.box_head = BoxHead(widths[0], pool_size, dim)
            self.box_head.start_from(detector)
            self.merge_levels = nn.Conv2d(sum(widths), channels, 3, padding=1)
        self.mask_convs = nn.Sequential(
            nn.Conv2d(2, channels // 2, 7, stride=2, padding=3),
            nn.ReLU(inplace=True),
            nn.BatchNorm2d(channels // 2),
            nn.MaxPool2d(3, stride=2, padding=1),
            nn.Conv2d(channels // 2, channels, 3, padding=1),
            nn.ReLU(inplace=True),
            nn.BatchNorm2d(channels),
        )
        self.union_head = BoxHead(channels, pool_size, dim)
        self.union_head.start_from(detector)

    def forward(self, scenes: Scenes) -> tuple[Tensor, UnionFeatures]:
        """The boxes' features (N, dim), and a function from pairs (P, 2) to theirs (P, dim)."""
        masks = self._masks(scenes)
        if not self.shapes:
            return masks.new_zeros(len(masks), self.dim), partial(self._unions, scenes, None, masks)
        pool = FeaturePool.from_shapes(scenes.features, self.shapes, self.pool_size)
        roi_features = self.box_head(pool(scenes.boxes, scenes.image_index)).relu()
        return roi_features, partial(self._unions, scenes, pool, masks)

    def _masks(self, scenes: Scenes) -> Tensor:
        """(N, S, S): each box on a grid over its whole image, rounded outwards."""
        size = 4 * self.pool_size - 1
        corners = relative_corners(scenes)[:, :, None] * size
        cells = torch.arange(size, device=corners.device)
        inside = (cells >= corners[:, :2].floor()) & (cells < corners[:, 2:].ceil())
        return (inside[:, 1, :, None] & inside[:, 0, None, :]).float()

    def _unions(
        self, scenes: Scenes, pool: FeaturePool | None, masks: Tensor, pairs: Tensor
    ) -> Tensor:
        maps = _flat(self.mask_convs(masks[pairs].contiguous(memory_format=torch.channels_last)))
        if pool is not None:
            unions, union_of_pair = distinct_unions(scenes.boxes, pairs)
            union_boxes = enclosing_boxes(*scenes.boxes[unions].unbind(dim=1))
            pooled = pool.from_all_levels(union_boxes, scenes.image_index[unions[:, 0]])
            maps = maps + _flat(self.merge_levels(pooled).relu()).index_select(0, union_of_pair)
        return self.union_head(maps).relu()


def _flat(maps: Tensor) -> Tensor:
    """(R, C, S, S) -> (R, S * S * C), in `FeaturePool`'s order."""
    return maps.permute(0, 2, 3, 1).flatten(1)
