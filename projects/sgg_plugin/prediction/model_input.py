"""From a photo and the user's boxes to detectron2's input dict."""

import logging
from typing import Any

import numpy as np
import torch
from detectron2.data import transforms as T
from detectron2.data.detection_utils import convert_PIL_to_numpy
from detectron2.structures import Boxes, Instances
from detectron2.utils.logger import log_first_n
from PIL import Image

from ..errors import SggError
from ..graph import SceneGraph, Vocabulary
from ..limits import MAX_INPUT_PIXELS, MAX_SCORED_BOXES
from ..modeling import SceneGraphModel
from ..modeling.meta_arch.base import require_known

_NO_PHOTO = (
    "Boxes that come without their photo get relations from their names and places alone, and no "
    "action is checked against the pixels"
)


def to_model_input(
    model: SceneGraphModel, photo: Image.Image | None, annotation: SceneGraph | None = None
) -> dict[str, Any]:
    """A loaded model's input. Any thread may call this.

    Args:
        photo: labelled boxes can do without, unless the model reads pixels.
        annotation: boxes to use in place of detections. The model names those labelled "".
    """
    uses_photo = model.reads_pixels or (model.scorer.checks_photo and photo is not None)
    if annotation and all(annotation.labels) and not uses_photo:
        if model.scorer.checks_photo:
            log_first_n(logging.WARNING, _NO_PHOTO, name=__name__)
        width, height = annotation.size_or_extent()
        scale = 1000 if width == height == 1 else 1  # some formats have boxes from 0 to 1
        input_size, model_input = (height * scale, width * scale), {}
    elif photo is None:
        reason = "the model reads pixels" if model.reads_pixels else "a box has no label"
        raise SggError(f"the photo was not found, and is needed because {reason}")
    else:
        resized = _BoundedInput(convert_PIL_to_numpy(photo, model.image_format))
        T.AugmentationList(model.augmentations)(resized)
        (width, height), input_size = photo.size, resized.image.shape[:2]
        _check_pixels(*input_size)
        model_input = {"image": torch.from_numpy(resized.image.transpose(2, 0, 1).copy())}
    if annotation:
        model_input |= _boxes(model, annotation, (height, width), input_size)
    return model_input | {"height": height, "width": width}


def _boxes(
    model: SceneGraphModel, graph: SceneGraph, size: tuple[int, int], input_size: tuple[int, int]
) -> dict[str, Any]:
    if len(graph.labels) > MAX_SCORED_BOXES:
        raise SggError(
            f"{len(graph.labels):,} boxes in one image are more than the limit of "
            f"{MAX_SCORED_BOXES:,}"
        )
    vocabulary = Vocabulary(sorted(set(graph.labels) - {""}))
    if not model.scorer.open_vocabulary:
        require_known(vocabulary.objects, model.vocabulary.objects, "label")
    boxes = Boxes(torch.tensor(graph.boxes))
    boxes.scale(input_size[1] / size[1], input_size[0] / size[0])
    classes = np.array([vocabulary.object_ids.get(label, -1) for label in graph.labels], np.int64)
    instances = Instances(input_size, gt_boxes=boxes, gt_classes=torch.from_numpy(classes))
    if graph.object_scores is not None:
        instances.scores = torch.tensor(graph.object_scores, dtype=torch.float)
    return {"instances": instances, "vocabulary": vocabulary}


class _BoundedInput(T.AugInput):
    """Refuses a resizing before its memory is taken."""

    def transform(self, change: T.Transform) -> None:
        if isinstance(change, T.ResizeTransform):
            _check_pixels(change.new_h, change.new_w)
        super().transform(change)


def _check_pixels(height: int, width: int) -> None:
    if height * width > MAX_INPUT_PIXELS:
        raise SggError(
            f"this model would take the image at {width:,} x {height:,}, which is more than the "
            f"limit of {MAX_INPUT_PIXELS:,} pixels"
        )
