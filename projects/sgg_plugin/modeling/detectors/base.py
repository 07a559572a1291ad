"""What a scene graph model asks of a detector."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import torch
from detectron2.layers import ShapeSpec
from detectron2.structures import Boxes, Instances, pairwise_iou
from torch import Tensor, nn

from ...errors import SggError


@dataclass
class DetectorOutput:
    """What a detector made of B images.

    Attributes:
        features: maps (B, C, H, W), padded at the right and the bottom.
        detections: an image each, with `pred_boxes`, `pred_classes` and `scores`, best first.
        proposals: an R-CNN's, an image each.
        images: the input, (3, H, W) each.
        losses: those of a detector that trains along.
    """

    features: dict[str, Tensor] = field(default_factory=dict)
    detections: list[Instances] = field(default_factory=list)
    proposals: list[Boxes] = field(default_factory=list)
    images: Sequence[Tensor] = ()
    losses: dict[str, Tensor] = field(default_factory=dict)


class Detector(nn.Module):
    """Boxes, labels, scores and feature maps from RGB images."""

    finds_boxes = True
    sure_score = 0.0  # a detection below it is more often wrong than right, where that is known

    @property
    def names(self) -> tuple[str, ...] | None:
        """What `pred_classes` mean. None stands for the scene graph model's own classes."""
        return None

    def output_shape(self) -> dict[str, ShapeSpec]:
        """The feature maps, finest first."""
        raise NotImplementedError

    def forward(
        self, images: Sequence[Tensor], targets: Sequence[Instances] | None = None
    ) -> DetectorOutput:
        """
        Args:
            images: (3, H, W) each, from 0 to 255.
            targets: `gt_boxes` and `gt_classes`, given in training only.
        """
        raise NotImplementedError

    def classify(self, seen: DetectorOutput, boxes: Sequence[Boxes], classes: int) -> Tensor:
        """(N, classes) scores for each image's given boxes. Here, the detections vote."""
        scores = []
        for given, found in zip(boxes, seen.detections, strict=True):
            votes = pairwise_iou(given, found.pred_boxes) * found.scores
            ballots = found.pred_classes.expand_as(votes)
            scores.append(
                votes.new_zeros(len(given), classes).scatter_reduce(1, ballots, votes, "amax")
            )
        return torch.cat(scores)

    def box_layers(self) -> list[nn.Linear]:
        """The box head's layers, from which a relation model may start its own."""
        return []

    def copy_backbone(self) -> "Detector":
        """A trainable copy that yields the feature maps alone."""
        raise SggError(f"{type(self).__name__} has no backbone to copy; use an R-CNN detector")
