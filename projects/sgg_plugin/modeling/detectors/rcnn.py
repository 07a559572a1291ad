"""A detectron2 R-CNN as a scene graph model's detector."""

import warnings
from collections.abc import Sequence
from copy import deepcopy

import torch
from detectron2.layers import ShapeSpec
from detectron2.modeling import GeneralizedRCNN
from detectron2.structures import Boxes, Instances
from torch import Tensor, nn

from ...errors import SggError
from ..weights import load_weights
from .base import Detector, DetectorOutput
from .cache import DetectorCache
from .given_boxes import GivenBoxes

warnings.filterwarnings("ignore", "torch.meshgrid")  # about detectron2's anchors, and harmless


class RCNNDetector(Detector):
    """
    Args:
        rcnn: any `GeneralizedRCNN` with `StandardROIHeads` or `RelationROIHeads`.
        frozen: False trains it along, with its usual losses.
        weights: a checkpoint of `rcnn` alone, which must fit it exactly.
        names: its classes, where they are not the scene graph model's.
        image_format: the channel order of the images that it will be given.
        cache_dir: where to keep a frozen R-CNN's output.
    """

    TRAINING_ONLY = ("weights", "cache_dir")

    def __init__(
        self,
        rcnn: GeneralizedRCNN,
        frozen: bool = False,
        weights: str | None = None,
        names: Sequence[str] | None = None,
        image_format: str = "RGB",
        cache_dir: str | None = None,
    ) -> None:
        super().__init__()
        if cache_dir and not frozen:
            raise SggError("only a frozen detector's output can be cached")
        self.rcnn, self.frozen = rcnn, frozen
        self._names = tuple(names) if names else None
        self.reverse_channels = (rcnn.input_format or "BGR") != image_format
        self.cache = DetectorCache(cache_dir) if cache_dir else None
        if weights is not None:
            load_weights(rcnn, weights)
        backbone = rcnn.backbone.named_parameters()
        self._trainable = sorted(name for name, parameter in backbone if parameter.requires_grad)
        if frozen:
            self.requires_grad_(False).eval()

    @property
    def names(self) -> tuple[str, ...] | None:
        return self._names

    def train(self, mode: bool = True) -> "RCNNDetector":
        return super().train(mode and not self.frozen)

    def output_shape(self) -> dict[str, ShapeSpec]:
        shapes = self.rcnn.backbone.output_shape()
        return {name: shapes[name] for name in self.rcnn.roi_heads.box_in_features}

    def forward(
        self, images: Sequence[Tensor], targets: Sequence[Instances] | None = None
    ) -> DetectorOutput:
        if self.cache is not None:
            return self.cache.observe(images, self._observe, self)
        return self._observe(images, targets if self.training else None)

    def _observe(
        self, images: Sequence[Tensor], targets: Sequence[Instances] | None = None
    ) -> DetectorOutput:
        rcnn, heads = self.rcnn, self.rcnn.roi_heads
        batch = rcnn.preprocess_image(
            [{"image": each.flip(0) if self.reverse_channels else each} for each in images]
        )
        features = rcnn.backbone(batch.tensor)
        proposals, losses = rcnn.proposal_generator(batch, features, targets)
        if self.training:
            losses |= heads(batch, features, proposals, targets)[1]
        with torch.no_grad():  # relations train on the boxes that inference will give them
            detections, _ = heads.eval()(batch, features, proposals, None)
        heads.train(self.training)
        if not self.training:
            detections = [each[each.pred_boxes.nonempty()] for each in detections]
        return DetectorOutput(
            {name: features[name] for name in heads.box_in_features},
            detections,
            [each.proposal_boxes for each in proposals],
            losses=losses,
        )

    def classify(self, seen: DetectorOutput, boxes: Sequence[Boxes], classes: int) -> Tensor:
        heads = self.rcnn.roi_heads
        if hasattr(heads, "classify_boxes"):
            proposals = [Instances((0, 0), proposal_boxes=each) for each in seen.proposals]
            return heads.classify_boxes(seen.features, list(boxes), proposals)[:, :-1]
        pooled = heads.box_pooler([seen.features[it] for it in heads.box_in_features], list(boxes))
        logits, _ = heads.box_predictor(heads.box_head(pooled))
        return logits.float().softmax(dim=1)[:, :-1]

    def box_layers(self) -> list[nn.Linear]:
        return [it for it in self.rcnn.roi_heads.box_head.children() if isinstance(it, nn.Linear)]

    def copy_backbone(self) -> Detector:
        backbone = deepcopy(self.rcnn.backbone)
        for name in self._trainable:
            backbone.get_parameter(name).requires_grad_()
        return GivenBoxes(
            backbone,
            list(self.output_shape()),
            pixel_mean=self.rcnn.pixel_mean.flatten().tolist(),
            pixel_std=self.rcnn.pixel_std.flatten().tolist(),
            reverse_channels=self.reverse_channels,
        ).train()
