"""A stored model, applied to images and boxes."""

import os
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any

import numpy as np
import torch
from detectron2.data import transforms as T
from detectron2.structures import Boxes, Instances

from ..checkpoint.allow_list import Target
from ..checkpoint.model_folder import load_model
from ..errors import SggError
from ..graph import SceneGraph, Vocabulary
from ..limits import MAX_INPUT_PIXELS, MAX_SCORED_BOXES
from ..modeling import SceneGraphModel

Record = dict[str, Any]


class GraphModel:
    """
    Args:
        folder: a model folder; None is the model that ships with the package.
        device: CUDA where there is one, by default.
        trusted: classes of your own that the folder may name.
        bfloat16: faster where the hardware has it, but it changes the results a little.
    """

    def __init__(
        self,
        folder: str | os.PathLike[str] | None = None,
        device: str | None = None,
        trusted: Sequence[Target] = (),
        bfloat16: bool = False,
    ) -> None:
        stored = load_model(folder, _device(device), trusted)
        if not isinstance(stored.model, SceneGraphModel):
            raise SggError(
                f"{folder} holds a {type(stored.model).__name__}, which has no relations"
            )
        if stored.image_format not in ("RGB", "BGR"):
            raise SggError(f"{folder} takes {stored.image_format} images, and not RGB or BGR")
        self._channels = slice(None, None, 1 if stored.image_format == "RGB" else -1)
        self.model, self._augmentations = stored.model, stored.augmentations
        self.vocabulary, self.bfloat16 = self.model.vocabulary, bfloat16
        self.reads_pixels = self.model.scorer.reads_pixels
        self.is_open_vocabulary = self.model.scorer.open_vocabulary

    def prepare(self, pixels: np.ndarray | None, boxes: SceneGraph | None = None) -> Record:
        """The model's input. Any thread may call this.

        Args:
            pixels: (H, W, 3) RGB bytes. Labelled boxes can do without, unless `reads_pixels`.
            boxes: objects to use in place of detections. The model names those labelled "".
        """
        if pixels is not None:
            resized = _BoundedInput(pixels)
            T.AugmentationList(self._augmentations)(resized)
            _check_pixels(*resized.image.shape[:2])
            image = torch.from_numpy(resized.image.transpose(2, 0, 1)[self._channels].copy())
            size, input_size = pixels.shape[:2], resized.image.shape[:2]
            record: Record = {"image": image}
        elif boxes is not None:
            record, size = {}, boxes.size_or_extent()[::-1]
            input_size = size
        else:
            raise SggError("there is neither an image nor a box to predict from")
        record["height"], record["width"] = size
        return record if boxes is None else record | _given(boxes, size, input_size)

    @torch.inference_mode()
    def __call__(
        self,
        inputs: Sequence[Record],
        objects: Sequence[str] | None = None,
        predicates: Sequence[str] | None = None,
        top_k: int = 100,
        predicates_per_pair: int | None = 1,
        features: bool = False,
        min_box_score: float = 0.0,
    ) -> list[Record]:
        """One output for each prepared input. Given boxes come back whole and in their order."""
        wanted = self.wanted_names(objects, predicates)
        ranker = replace(
            self.model.ranker,
            top_k=top_k,
            predicates_per_pair=[predicates_per_pair],
            min_box_score=min_box_score,
        )
        outputs = []
        # Only images of one size share a pass: padding would make a result depend on its batch.
        for (task, _), alike in groupby(inputs, lambda each: (_task(each), _shape(each))):
            with torch.autocast(self.model.device.type, torch.bfloat16, self.bfloat16):
                outputs += self.model.inference(list(alike), task, wanted, ranker, features)
        return outputs

    def wanted_names(
        self, objects: Sequence[str] | None, predicates: Sequence[str] | None
    ) -> Vocabulary:
        """The names to predict. A word that a closed model lacks is refused."""
        wanted = Vocabulary(
            objects or self.vocabulary.objects, predicates or self.vocabulary.predicates
        )
        unknown = [name for name in wanted.objects if name not in self.vocabulary.object_ids]
        if unknown and self.model.labeller is None:
            raise SggError(
                f"this model has a closed vocabulary without the object {unknown[0]!r}; "
                f"it knows {', '.join(self.vocabulary.objects)}"
            )
        self.model.scored_vocabulary(wanted)
        return wanted


class _BoundedInput(T.AugInput):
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


def _device(name: str | None) -> torch.device:
    try:
        device = torch.device(name or ("cuda" if torch.cuda.is_available() else "cpu"))
        return torch.empty(0, device=device).device
    except (RuntimeError, AssertionError) as error:
        raise SggError(f"cannot use the device {name!r}: {str(error).splitlines()[0]}") from error


def _shape(record: Record) -> torch.Size | None:
    return record["image"].shape if "image" in record else None


def _task(record: Record) -> str:
    if "instances" not in record:
        return "sgdet"
    return "sgcls" if len(record["instances"]) and not record["vocabulary"].objects else "predcls"


def _given(graph: SceneGraph, size: Sequence[int], input_size: Sequence[int]) -> Record:
    if len(graph.labels) > MAX_SCORED_BOXES:
        raise SggError(
            f"{len(graph.labels):,} boxes in one image are more than the limit of "
            f"{MAX_SCORED_BOXES:,}"
        )
    vocabulary = Vocabulary(sorted(set(graph.labels) - {""}))
    boxes = Boxes(torch.tensor(graph.boxes))
    boxes.scale(input_size[1] / size[1], input_size[0] / size[0])
    classes = [vocabulary.object_ids.get(label, -1) for label in graph.labels]
    instances = Instances(
        tuple(input_size), gt_boxes=boxes, gt_classes=torch.tensor(classes, dtype=torch.long)
    )
    if graph.object_scores is not None:
        instances.scores = torch.tensor(graph.object_scores, dtype=torch.float)
    return {"instances": instances, "vocabulary": vocabulary}
