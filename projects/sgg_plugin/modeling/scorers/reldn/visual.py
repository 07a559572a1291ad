"""What the pixels of the subject, the object and their union say about the predicate."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ....errors import SggError
from ....layers.boxes import enclosing_boxes
from ....layers.linear import fast_linear
from ....layers.pooling import FeaturePool, distinct_unions
from ....layers.xavier import xavier_linear
from ....structures import Scenes
from ...detectors import Detector
from ...scorer import BoxDescriptions, PairScores
from ..box_head import BoxHead

SLOPE = 0.1


class _PerBox(NamedTuple):
    """Each box's terms as a subject and as an object, and what the unions' term needs."""

    hidden: list[Tensor]
    skip: list[Tensor]
    union_pool: FeaturePool | None = None
    union_weight: Tensor | None = None


class VisualModule(nn.Module):
    """MLP([subject, union, object]), plus a skip connection from subject and object to the logits.

    The MLP's first layer is a sum of three products. Two are computed once a box, and the third
    once for each distinct union.

    Args:
        detector: gives the feature maps' shapes, and starting weights for the box heads and the
            second backbone. It is not kept.
        pair_mlp, skip: which of the two terms to have.
        second_backbone: pool unions from a trainable copy of the detector's backbone.
    """

    def __init__(
        self,
        detector: Detector,
        num_logits: int,
        width: int = 1024,
        pool_size: int = 7,
        pair_mlp: bool = True,
        skip: bool = True,
        second_backbone: bool = False,
    ) -> None:
        super().__init__()
        self.shapes, self.pool_size = detector.output_shape(), pool_size
        if len({shape.channels for shape in self.shapes.values()}) != 1:
            raise SggError(
                "RelDN's visual module and skip connections need feature maps of one width; "
                "without a backbone, set model.visual=False and model.skip=False"
            )
        channels = next(iter(self.shapes.values())).channels
        self.end_heads = nn.ModuleList(BoxHead(channels, pool_size, width) for _ in range(2))
        self.skips = nn.ModuleList(xavier_linear(width, num_logits) for _ in range(2 * skip))
        self.union_head = BoxHead(channels, pool_size, width) if pair_mlp else None
        self.second_backbone = detector.copy_backbone() if pair_mlp and second_backbone else None
        if pair_mlp:
            self.first = xavier_linear(3 * width, 3 * width // 2)
            self.second = xavier_linear(3 * width // 2, width)
            self.output = xavier_linear(width, num_logits)
        self.start_from(detector)

    @torch.no_grad()
    def start_from(self, detector: Detector) -> None:
        """Copy the detector's backbone, and its box head's two layers where they fit."""
        if self.second_backbone is not None:
            self.second_backbone.load_state_dict(detector.copy_backbone().state_dict())
        for head in self.modules():
            if isinstance(head, BoxHead):
                head.start_from(detector)

    def describe_boxes(self, scenes: Scenes) -> BoxDescriptions:
        pool = FeaturePool.from_shapes(scenes.features, self.shapes, self.pool_size)
        pooled = pool(scenes.boxes, scenes.image_index)
        subjects, objects = roi_features = [head(pooled) for head in self.end_heads]
        skip = [layer(x) for layer, x in zip(self.skips, roi_features, strict=False)]
        if self.union_head is None:
            return BoxDescriptions(subjects, _PerBox([], skip))

        for_subject, for_union, for_object = self.first.weight.chunk(3, dim=1)
        hidden = [F.linear(subjects, for_subject, self.first.bias), F.linear(objects, for_object)]
        if self.second_backbone is not None:
            features = self.second_backbone(scenes.images).features
            pool = FeaturePool.from_shapes(features, self.shapes, self.pool_size)
        return BoxDescriptions(subjects, _PerBox(hidden, skip, pool, for_union.contiguous()))

    def forward(self, scenes: Scenes, boxes: BoxDescriptions, pairs: Tensor) -> PairScores:
        hidden, skip, pool, union_weight = boxes.state
        if self.union_head is None:
            return PairScores(_subject_plus_object(skip, pairs), boxes.features[pairs].flatten(1))

        unions, union_of_pair = distinct_unions(scenes.boxes, pairs)
        union_boxes = enclosing_boxes(*scenes.boxes[unions].unbind(dim=1))
        union_features = self.union_head(pool(union_boxes, scenes.image_index[unions[:, 0]]))
        first = fast_linear(union_features, union_weight, None).index_select(0, union_of_pair)
        first = F.leaky_relu_(first.add_(_subject_plus_object(hidden, pairs)), SLOPE)
        features = F.leaky_relu_(self.second(first), SLOPE)
        logits = self.output(features)
        return PairScores(logits + _subject_plus_object(skip, pairs) if skip else logits, features)


def _subject_plus_object(terms: list[Tensor], pairs: Tensor) -> Tensor:
    return terms[0].index_select(0, pairs[:, 0]).add_(terms[1].index_select(0, pairs[:, 1]))
