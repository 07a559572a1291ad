"""Labelled boxes for each task, in the class names that the caller asks for."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import torch
from detectron2.layers import batched_nms
from detectron2.structures import Instances
from detectron2.utils.logger import log_first_n
from torch import Tensor, nn
from torch.nn import functional as F

from ...errors import SggError
from ...graph import Vocabulary
from ...structures import Names, Scenes, translate_columns, translate_ids
from .base import Detector, DetectorOutput

DUPLICATE_IOU = 0.7


class BoxLabeller(nn.Module):
    """Labels boxes from names, which is how classes outside the detector's are found."""

    def forward(self, scenes: Scenes, names: Names) -> Tensor:
        """(N, names) probabilities. `scenes.labels` holds the detector's classes, or -1."""
        raise NotImplementedError

    def detect(
        self, scenes: Scenes, detections: Sequence[Instances], names: Names
    ) -> list[Instances]:
        """Each image's objects among `names`. Here, the detections in `scenes`, relabelled."""
        return _with_best_class(detections, self(scenes, names))


@dataclass
class ObjectFinder:
    """Joins a detector and a labeller.

    Each method returns an `Instances` an image. `pred_classes` and the columns of
    `class_probabilities` are positions in `names`.
    """

    detector: Detector
    labeller: BoxLabeller | None
    default_names: Names
    max_boxes: int

    def detector_names(self, names: Names) -> Names:
        """The detector's classes, in the letter case of `names`."""
        if self.detector.open_vocabulary:
            return names
        classes = self.detector.names
        return _match_case(self.default_names if classes is None else classes, names)

    def require(self, task: str) -> None:
        """Refuse a task that needs a detector or a labeller where there is none."""
        if self.detector.finds_boxes or task == "predcls" or (task == "sgcls" and self.labeller):
            return
        raise SggError(
            f"this model has no detector, so it needs labelled boxes and cannot do {task}"
        )

    def detect(self, outputs: DetectorOutput, names: Names) -> list[Instances]:
        """The objects among `names`, with the labeller's help for those that the detector lacks."""
        unknown = set(names) - set(self.detector_names(names))
        if unknown and self.labeller is not None:
            detections = [x[: self.max_boxes] for x in outputs.detections]
            scenes = self._scenes(outputs, detections, names)
            detections = self.labeller.detect(scenes, detections, names)
            detections = [x[x.scores > 0] for x in detections]
            return [x[distinct_rows(x)[: self.max_boxes]] for x in detections]
        if unknown:
            message = f"The detector cannot find these classes: {', '.join(sorted(unknown))}"
            log_first_n(logging.WARNING, message, name=__name__, key="message")
        return self.select(outputs, names)

    def select(self, outputs: DetectorOutput, names: Names) -> list[Instances]:
        """The detector's own detections whose class is among `names`."""
        classes = self.detector_names(names)
        if not self.labeller and set(names).isdisjoint(classes):
            raise SggError(f"the detector knows none of the classes; it has {', '.join(classes)}")
        detections = [
            with_fields(
                x,
                pred_classes=translate_ids(x.pred_classes, classes, names),
                class_probabilities=translate_columns(x.class_probabilities, classes, names),
            )
            for x in outputs.detections
        ]
        if not set(classes) <= set(names):  # a mask makes a GPU wait, so only where needed
            detections = [x[x.pred_classes >= 0] for x in detections]
        return [x[: self.max_boxes] for x in detections]

    def classify(
        self, outputs: DetectorOutput, instances: Sequence[Instances], names: Names
    ) -> list[Instances]:
        """Add `class_probabilities` and `box_features`, and label the boxes whose class is -1.

        A box with no evidence for any name keeps -1, with a score of 0.
        """
        classes = self.detector_names(names)
        probabilities, features = self.detector.classify(outputs, [x.pred_boxes for x in instances])
        if self.labeller is not None and not set(names) <= set(classes):
            scenes = self._scenes(outputs, _with_best_class(instances, probabilities), names)
            probabilities = self.labeller(scenes, names)
        else:
            probabilities = translate_columns(probabilities, classes, names)
        results = _with_best_class(instances, probabilities)
        features_by_image = features.split([len(x) for x in instances])
        for result, x, box_features in zip(results, instances, features_by_image, strict=True):
            result.scores = x.scores.where(x.pred_classes >= 0, result.scores)
            result.pred_classes = x.pred_classes.where(x.pred_classes >= 0, result.pred_classes)
            result.box_features = box_features
        return results

    def _scenes(self, outputs: DetectorOutput, boxes: Sequence[Instances], names: Names) -> Scenes:
        vocabulary = Vocabulary(self.detector_names(names))
        return Scenes.join(boxes, vocabulary, outputs.features, outputs.images)


def given_boxes(targets: Instances, labels: Tensor | None = None) -> Instances:
    """An input's boxes in the form of detections. `labels` are final; None or -1 is no label."""
    labels = torch.full_like(targets.gt_classes, -1) if labels is None else labels
    return Instances(
        targets.image_size,
        pred_boxes=targets.gt_boxes,
        pred_classes=labels,
        scores=targets.get_fields().get("scores", torch.ones_like(labels, dtype=torch.float)),
        is_labelled=labels >= 0,
    )


def distinct_rows(detections: Instances) -> Tensor:
    """Per-class NMS, for detections of two classes on one object that now have one label."""
    boxes = detections.pred_boxes.tensor
    return batched_nms(boxes, detections.scores, detections.pred_classes, DUPLICATE_IOU)


def with_fields(instances: Instances, **fields: Any) -> Instances:
    """A shallow copy with these fields replaced."""
    return Instances(instances.image_size, **instances.get_fields() | fields)


def _with_best_class(instances: Sequence[Instances], probabilities: Tensor) -> list[Instances]:
    results = []
    by_image = probabilities.float().split([len(x) for x in instances])
    for x, image_probabilities in zip(instances, by_image, strict=True):
        best, column = F.pad(image_probabilities, (1, 0)).max(dim=1)  # all zeros give class -1
        fields = dict(pred_classes=column - 1, class_probabilities=image_probabilities)
        results.append(with_fields(x, scores=x.scores * best, **fields))
    return results


@lru_cache(maxsize=64)
def _match_case(classes: Names, names: Names) -> Names:
    exact = set(classes) & set(names)
    spellings = {name.casefold(): name for name in names if name not in exact}
    return tuple(x if x in exact else spellings.pop(x.casefold(), x) for x in classes)
