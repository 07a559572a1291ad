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
from .given_boxes import BackboneCopy

warnings.filterwarnings("ignore", "torch.meshgrid")  # about detectron2's anchors, and harmless

_RCNN_PARTS = ("backbone.", "proposal_generator.", "roi_heads.")
_OTHER_HEADS = ("roi_heads.mask_head.*", "roi_heads.keypoint_head.*")  # no box depends on them
_PATTERN_KEYS = (
    "model.detector.new_weights and .unused_weights (under yacs, MODEL.SGG.DETECTOR_NEW_WEIGHTS "
    'and DETECTOR_UNUSED_WEIGHTS). For other classes, the new ones are ["*.box_predictor.*"]'
)


class RCNNDetector(Detector):
    """Any `GeneralizedRCNN`. A box's features are the input of its last class predictor.

    Args:
        rcnn: with standard, Res5, Cascade or relation ROI heads, or a subclass of one. A mask or
            keypoint head is not run.
        frozen: False trains it jointly, with its usual losses.
        weights: a checkpoint of `rcnn` alone. It may have a mask or keypoint head besides.
        names: its classes, where they are not the scene graph model's.
        image_format: the channel order of the images that it will be given.
        cache_dir: where to keep a frozen R-CNN's output.
        new_weights: patterns of the R-CNN's names that `weights` may lack, or hold in another
            shape.
        unused_weights: patterns of the names in `weights` that the R-CNN may lack.
    """

    TRAINING_ONLY = ("weights", "cache_dir", "new_weights", "unused_weights")

    def __init__(
        self,
        rcnn: GeneralizedRCNN,
        frozen: bool = False,
        weights: str | None = None,
        names: Sequence[str] | None = None,
        image_format: str = "RGB",
        cache_dir: str | None = None,
        new_weights: Sequence[str] = (),
        unused_weights: Sequence[str] = (),
    ) -> None:
        super().__init__()
        if cache_dir and not frozen:
            raise SggError("only a frozen detector's output can be cached")
        if new_weights and frozen:
            raise SggError("a frozen detector's new_weights would stay random; set frozen=False")
        if names and len(names) != rcnn.roi_heads.num_classes:
            raise SggError(
                f"the R-CNN has {rcnn.roi_heads.num_classes} classes, but {len(names)} names"
            )
        self.rcnn, self.frozen, self._has_weights = rcnn, frozen, weights is not None
        self._names = tuple(names) if names else None
        self.reverse_channels = (rcnn.input_format or "BGR") != image_format
        self.cache = DetectorCache(cache_dir) if cache_dir else None
        if weights is not None:
            load_weights(
                rcnn,
                weights,
                new_weights=new_weights,
                unused_weights=[*unused_weights, *_OTHER_HEADS],
                pattern_keys=_PATTERN_KEYS,
            )
        for kind in ("mask", "keypoint"):  # they have no targets here, and nothing reads them
            if getattr(rcnn.roi_heads, f"{kind}_on", False):
                setattr(rcnn.roi_heads, f"{kind}_on", False)
                getattr(rcnn.roi_heads, f"{kind}_head").requires_grad_(False)
        backbone = rcnn.backbone.named_parameters()
        self._trainable = sorted(name for name, parameter in backbone if parameter.requires_grad)
        if frozen:
            self.requires_grad_(False).eval()

    @property
    def names(self) -> Names | None:
        return self._names

    def attach_to(self, model: nn.Module, names: Names) -> None:
        """Become the detector of `model`, whose classes are `names`."""
        count = self.rcnn.roi_heads.num_classes
        if self._names is None and count != len(names):
            raise SggError(
                f"the R-CNN has {count} classes and the model {len(names)}, so its ids cannot be "
                "named. List the R-CNN's own classes in model.detector.names, or train it with "
                f"roi_heads.num_classes={len(names)}"
            )
        model.register_load_state_dict_pre_hook(_accept_plain_checkpoint)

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
        return BackboneCopy(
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


def _accept_plain_checkpoint(model: Any, state: dict[str, Tensor], prefix: str, *_: Any) -> None:
    """Hand a plain R-CNN's or backbone's checkpoint, such as `MODEL.WEIGHTS`, to the detector.

    As in detectron2, weights of another shape are left out, which suits fine-tuning.
    """
    detector, rcnn_prefix = model.detector, f"{prefix}detector.rcnn."
    if not isinstance(detector, RCNNDetector) or any("scorer." in name for name in state):
        return
    shapes = {name: values.shape for name, values in detector.rcnn.state_dict().items()}
    for key in list(state):
        if (name := key.removeprefix(prefix)).startswith(_RCNN_PARTS):
            values = state.pop(key)
            if name not in shapes or values.shape == shapes[name]:
                state[rcnn_prefix + name] = values
    lacking = [
        name for name, _ in detector.rcnn.named_parameters() if rcnn_prefix + name not in state
    ]
    if not lacking or not any(key.startswith(rcnn_prefix) for key in state):
        return
    problem = f"the checkpoint lacks the detector's {lacking[0]}, or has it in another shape"
    if detector._has_weights:
        raise SggError(
            f"{problem}, and would overwrite a part of the weights that the detector was given. "
            'Set MODEL.WEIGHTS or train.init_checkpoint to ""'
        )
    if detector.frozen:
        raise SggError(
            f"{problem}, and a frozen detector cannot learn it. Give a whole trained detector, and "
            "if its classes are not the dataset's, list them in MODEL.SGG.DETECTOR_OBJECTS or "
            "model.detector.names"
        )
