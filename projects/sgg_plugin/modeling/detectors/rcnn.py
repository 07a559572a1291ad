"""A detectron2 R-CNN as a scene graph model's detector."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy
from typing import Any

import torch
from detectron2.layers import ShapeSpec
from detectron2.modeling import GeneralizedRCNN
from detectron2.modeling.roi_heads import CascadeROIHeads, Res5ROIHeads
from detectron2.structures import Boxes, Instances
from torch import Tensor, nn

from ...errors import SggError
from ...structures import Names
from ..roi_heads import RelationROIHeads
from ..weights import load_weights
from .base import Detector, DetectorOutput
from .cache import DetectorCache
from .given_boxes import GivenBoxes

warnings.filterwarnings("ignore", "torch.meshgrid")  # about detectron2's anchors, and harmless


class RCNNDetector(Detector):
    """Any `GeneralizedRCNN`. A box's features are the input of its last class predictor.

    Args:
        rcnn: with standard, Res5, Cascade or relation ROI heads, or a subclass of one.
        frozen: False trains it jointly, with its usual losses.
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
    def names(self) -> Names | None:
        return self._names

    def output_shape(self) -> dict[str, ShapeSpec]:
        shapes, heads = self.rcnn.backbone.output_shape(), self.rcnn.roi_heads
        pooled = heads.in_features if isinstance(heads, Res5ROIHeads) else heads.box_in_features
        return {name: shapes[name] for name in pooled}

    def forward(
        self, images: Sequence[Tensor], targets: Sequence[Instances] | None = None
    ) -> DetectorOutput:
        if self.cache is not None:
            return self.cache(images, self._detect, self)
        return self._detect(images, targets if self.training else None)

    def _detect(
        self, images: Sequence[Tensor], targets: Sequence[Instances] | None = None
    ) -> DetectorOutput:
        batch = self.rcnn.preprocess_image(
            [{"image": image.flip(0) if self.reverse_channels else image} for image in images]
        )
        features = self.rcnn.backbone(batch.tensor)
        proposals, losses = self.rcnn.proposal_generator(batch, features, targets)
        if self.training:
            losses |= self.rcnn.roi_heads(batch, features, proposals, targets)[1]
        with self._heads_for_inference() as heads:  # relations train on the boxes of test time
            detections, _ = heads(batch, features, proposals, None)
        if not self.training:
            detections = [x[x.pred_boxes.nonempty()] for x in detections]
        outputs = DetectorOutput(
            {name: features[name] for name in self.output_shape()},
            detections,
            [x.proposal_boxes for x in proposals],
            losses=losses,
        )
        if not detections[0].has("box_features"):  # detectron2's heads discard theirs
            fields = self.classify(outputs, [x.pred_boxes for x in detections])
            by_image = (field.split([len(x) for x in detections]) for field in fields)
            for x, probabilities, box_features in zip(detections, *by_image, strict=True):
                x.class_probabilities, x.box_features = probabilities, box_features
        return outputs

    def classify(self, outputs: DetectorOutput, boxes: Sequence[Boxes]) -> tuple[Tensor, Tensor]:
        maps, boxes = [outputs.features[name] for name in self.output_shape()], list(boxes)
        with self._heads_for_inference() as heads:
            predictors = [heads.box_predictor]
            if isinstance(heads, RelationROIHeads):
                stages = [heads.describe_boxes(outputs.features, boxes, outputs.proposals)]
            elif isinstance(heads, Res5ROIHeads):
                stages = [heads.res5(heads.pooler(maps, boxes)).mean(dim=(2, 3))]
            elif isinstance(heads, CascadeROIHeads):
                pooled, predictors = heads.box_pooler(maps, boxes), heads.box_predictor
                stages = [box_head(pooled) for box_head in heads.box_head]
            else:
                stages = [heads.box_head(heads.box_pooler(maps, boxes))]
            logits = [predictor(x)[0] for predictor, x in zip(predictors, stages, strict=True)]
        return torch.stack(logits).float().softmax(dim=2).mean(dim=0)[:, :-1], stages[-1].flatten(1)

    def box_layers(self) -> list[nn.Linear]:
        layers = getattr(self.rcnn.roi_heads, "box_head", nn.Module()).children()
        return [layer for layer in layers if isinstance(layer, nn.Linear)]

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

    @contextmanager
    def _heads_for_inference(self) -> Iterator[Any]:
        try:
            with torch.no_grad():
                yield self.rcnn.roi_heads.eval()
        finally:
            self.rcnn.roi_heads.train(self.training)
