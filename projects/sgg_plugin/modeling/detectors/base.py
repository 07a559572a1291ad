"""What a scene graph model asks of a detector."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

import torch
from detectron2.layers import ShapeSpec
from detectron2.structures import Boxes, Instances, pairwise_iou
from torch import Tensor, nn
from torch.nn import functional as F

from ...errors import SggError
from ...layers.pooling import FeaturePool
from ...structures import Names


@dataclass
class DetectorOutput:
    """A detector's results for B images.

    Attributes:
        features: maps (B, C, H, W), padded at the right and the bottom.
        detections: an image each, best first, with `pred_boxes`, `pred_classes`, `scores`,
            `class_probabilities` (N, classes) without the background, and `box_features` (N, D).
        proposals: an R-CNN's, an image each.
        images: the input, (3, H, W) each.
        losses: the detector's own, in joint training.
    """

    features: dict[str, Tensor] = field(default_factory=dict)
    detections: list[Instances] = field(default_factory=list)
    proposals: list[Boxes] = field(default_factory=list)
    images: Sequence[Tensor] = ()
    losses: dict[str, Tensor] = field(default_factory=dict)


class Detector(nn.Module):
    """A source of boxes, class probabilities and feature maps.

    Attributes:
        finds_boxes: False if it gives feature maps alone.
        frozen: it stays in evaluation mode while the rest of the model trains.
        open_vocabulary: `detect` finds any names, and its classes are positions in those.
    """

    finds_boxes = True
    frozen = False
    open_vocabulary = False

    @property
    def names(self) -> Names | None:
        """What `pred_classes` mean. None stands for the scene graph model's own classes."""
        return None

    def train(self, mode: bool = True) -> Self:
        return super().train(mode and not self.frozen)

    def output_shape(self) -> dict[str, ShapeSpec]:
        """The feature maps, finest first."""
        raise NotImplementedError

    def forward(
        self, images: Sequence[Tensor], targets: Sequence[Instances] | None = None
    ) -> DetectorOutput:
        """Detect in images (3, H, W) from 0 to 255. `targets` come in joint training only."""
        raise NotImplementedError

    def detect(
        self, images: Sequence[Tensor], names: Names, targets: Sequence[Instances] | None = None
    ) -> DetectorOutput:
        """Detect where `names` are asked for. A closed vocabulary finds its own classes."""
        return self(images, targets)

    def classify(self, outputs: DetectorOutput, boxes: Sequence[Boxes]) -> tuple[Tensor, Tensor]:
        """Class probabilities (N, classes) and features (N, D) of any boxes, an image each.

        Here, a class gets its highest product of IoU and probability among the detections.
        """
        features = self.pool(outputs.features, boxes)
        if not self.finds_boxes:
            return features[:, :0], features
        probabilities = []
        for image_boxes, detections in zip(boxes, outputs.detections, strict=True):
            overlaps = pairwise_iou(image_boxes, detections.pred_boxes)
            votes = overlaps[..., None] * detections.class_probabilities
            probabilities.append(F.pad(votes, (0, 0, 0, 1)).amax(dim=1))  # there may be no votes
        return torch.cat(probabilities), features

    def pool(self, features: dict[str, Tensor], boxes: Sequence[Boxes]) -> Tensor:
        """Box features (N, 4 * C) from a 2 x 2 RoIAlign, for a detector without a box head."""
        corners = torch.cat([x.tensor for x in boxes])
        if not features:
            return corners[:, :0]
        image_index = torch.repeat_interleave(torch.tensor([len(x) for x in boxes]))
        pool = FeaturePool.from_shapes(features, self.output_shape(), size=2)
        return pool(corners, image_index.to(corners.device))

    def box_layers(self) -> list[nn.Linear]:
        """The box head's layers, from which a relation model may start its own."""
        return []

    def copy_backbone(self) -> "Detector":
        """A trainable copy that yields the feature maps alone."""
        raise SggError(f"{type(self).__name__} has no backbone to copy; use an R-CNN detector")
