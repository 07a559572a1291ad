"""Labelled boxes for each task, in the names that the caller wants."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import torch
from detectron2.layers import batched_nms
from detectron2.structures import Instances
from detectron2.utils.logger import log_first_n
from torch import Tensor, nn

from ...errors import SggError
from ...graph import Vocabulary
from ...structures import Scenes, translate_ids
from .base import Detector, DetectorOutput

Names = tuple[str, ...]

DUPLICATE_IOU = 0.7


class BoxLabeller(nn.Module):
    """Labels boxes from names, which is how classes outside the detector's are found."""

    def forward(self, scenes: Scenes, names: Names) -> Tensor:
        """(N, names) probabilities. `scenes.labels` holds the detector's opinion, or -1."""
        raise NotImplementedError

    def detect(self, scenes: Scenes, found: Sequence[Instances], names: Names) -> list[Instances]:
        """Each image's objects among `names`. Here, the detections in `scenes`, relabelled."""
        return _labelled(found, self(scenes, names))


@dataclass
class ObjectFinder:
    """Each method returns an `Instances` an image, with `pred_classes` as positions in `wanted`."""

    detector: Detector
    labeller: BoxLabeller | None
    own_names: Names
    max_boxes: int

    def known(self, wanted: Names) -> Names:
        """The detector's classes, in the letter case of `wanted`."""
        return _spelled_as(self.detector.names or self.own_names, wanted)

    def require(self, task: str) -> None:
        if self.detector.finds_boxes or task == "predcls" or (task == "sgcls" and self.labeller):
            return
        raise SggError(
            f"this model has no detector, so it needs labelled boxes and cannot do {task}"
        )

    def detect(self, seen: DetectorOutput, wanted: Names) -> list[Instances]:
        if not self._needs_labeller(wanted):
            if unknown := set(wanted) - set(self.known(wanted)):
                message = f"The detector cannot find these classes: {', '.join(sorted(unknown))}"
                log_first_n(logging.WARNING, message, name=__name__, key="message")
            return self.recognised(seen, wanted)
        found = [each[: self.max_boxes] for each in seen.detections]
        assert self.labeller is not None
        found = self.labeller.detect(self._scenes(seen, found, wanted), found, wanted)
        return [_distinct(each[each.scores > 0])[: self.max_boxes] for each in found]

    def recognised(self, seen: DetectorOutput, wanted: Names) -> list[Instances]:
        """The detections whose class is wanted, with no help from the labeller."""
        known = self.known(wanted)
        if not self.labeller and set(wanted).isdisjoint(known):
            raise SggError(f"the detector knows none of the classes; it has {', '.join(known)}")
        found = [
            with_fields(each, pred_classes=translate_ids(each.pred_classes, known, wanted))
            for each in seen.detections
        ]
        if not set(known) <= set(wanted):  # a mask makes a GPU wait, so only where needed
            found = [each[each.pred_classes >= 0] for each in found]
        return [each[: self.max_boxes] for each in found]

    def classify(
        self, seen: DetectorOutput, given: Sequence[Instances], wanted: Names
    ) -> list[Instances]:
        """Label every given box."""
        self.require("sgcls")
        if not self.detector.finds_boxes:
            unnamed = [
                with_fields(it, pred_classes=torch.full_like(it.pred_classes, -1)) for it in given
            ]
            return _labelled(given, self._ask_labeller(seen, unnamed, wanted))
        known = self.known(wanted)
        scores = self.detector.classify(seen, [each.pred_boxes for each in given], len(known))
        if self._needs_labeller(wanted):
            return _labelled(given, self._ask_labeller(seen, _labelled(given, scores), wanted))
        columns = translate_ids(torch.arange(len(wanted), device=scores.device), wanted, known)
        return _labelled(given, scores[:, columns] * (columns >= 0))

    def _needs_labeller(self, wanted: Names) -> bool:
        return self.labeller is not None and not set(wanted) <= set(self.known(wanted))

    def _ask_labeller(
        self, seen: DetectorOutput, boxes: Sequence[Instances], wanted: Names
    ) -> Tensor:
        assert self.labeller is not None
        return self.labeller(self._scenes(seen, boxes, wanted), wanted)

    def _scenes(self, seen: DetectorOutput, boxes: Sequence[Instances], wanted: Names) -> Scenes:
        return Scenes.join(boxes, Vocabulary(self.known(wanted)), seen.features, seen.images)


@lru_cache(maxsize=64)
def _spelled_as(names: Names, wanted: Names) -> Names:
    exact = set(names) & set(wanted)
    spellings = {name.casefold(): name for name in wanted if name not in exact}
    return tuple(name if name in exact else spellings.pop(name.casefold(), name) for name in names)


def with_fields(instances: Instances, **fields: Tensor) -> Instances:
    """A shallow copy with these fields replaced."""
    return Instances(instances.image_size, **instances.get_fields() | fields)


def _labelled(boxes: Sequence[Instances], probabilities: Tensor) -> list[Instances]:
    parts = probabilities.float().split([len(each) for each in boxes])
    return [
        with_fields(each, pred_classes=best.indices, scores=each.scores * best.values)
        for each, best in zip(boxes, (part.max(dim=1) for part in parts), strict=True)
    ]


def _distinct(found: Instances) -> Instances:
    """Detections of two classes on one object become duplicates when both get one name."""
    boxes = found.pred_boxes.tensor
    return found[batched_nms(boxes, found.scores, found.pred_classes, DUPLICATE_IOU)]
