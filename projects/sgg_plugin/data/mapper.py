"""From a dataset dict to a model's input."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import torch
from detectron2.data import transforms as T
from detectron2.data.detection_utils import convert_PIL_to_numpy
from detectron2.structures import Boxes, Instances
from detectron2.utils.file_io import PathManager

from ..errors import InputError, SggError
from ..images import load_photo
from ..structures import Relations
from .catalog import DatasetNames, as_names, load_annotations
from .mirror import SIDE_WORDS, Mirror


class SceneGraphMapper:
    """Reads and augments an image, and keeps its relations true.

    The result has "image" (3, H, W), "instances", "relations", "regions" (`gt_boxes` and
    `captions`) and the "vocabulary" that their ids refer to. In training, crowd boxes and boxes
    that end up empty are dropped, with their relations. A flip swaps left and right in
    predicates, labels and captions; an image with a name that has no mirror image is not flipped.

    Args:
        datasets: those whose dicts this mapper will see.
        load_images: False opens no image, for models that read annotations alone.
        side_words: pairs of words that a flip swaps.
    """

    def __init__(
        self,
        datasets: DatasetNames,
        is_train: bool,
        augmentations: Sequence[T.Augmentation] = (),
        load_images: bool = True,
        image_format: str = "RGB",
        side_words: Iterable[Sequence[str]] = SIDE_WORDS,
    ) -> None:
        self.is_train, self.load_images, self.image_format = is_train, load_images, image_format
        flips = [each for each in augmentations if isinstance(each, T.RandomFlip)]
        if any(flip.vertical for flip in flips):
            raise SggError("a vertical flip would falsify predicates such as 'on'; remove it")
        self.augment = T.AugmentationList(list(augmentations))
        self.augment_unflipped = T.AugmentationList([a for a in augmentations if a not in flips])

        self.mirror = Mirror(side_words)
        self.vocabularies = {name: load_annotations(name).vocabulary for name in as_names(datasets)}
        self.mirrored_ids = {
            name: [np.array(self.mirror.ids(each), int) for each in (it.objects, it.predicates)]
            for name, it in self.vocabularies.items()
        }

    def __call__(self, record: dict[str, Any]) -> dict[str, Any]:
        record = dict(record)
        objects, regions = record.pop("annotations"), record.pop("regions")
        relations = np.array(record.pop("relations"), np.int64).reshape(-1, 3)
        labels = np.array([each["category_id"] for each in objects], np.int64)
        predicates = relations[:, 1]
        captions = [region["caption"] for region in regions]

        pixels = self._pixels(record)
        record["height"], record["width"] = pixels.shape[:2]
        mirrored_objects, mirrored_predicates = self.mirrored_ids[record["dataset"]]
        mirrored = mirrored_objects[labels], mirrored_predicates[predicates]
        can_flip = all((ids >= 0).all() for ids in mirrored)
        augmented = T.AugInput(pixels)
        transforms = (self.augment if can_flip else self.augment_unflipped)(augmented)
        if sum(isinstance(each, T.HFlipTransform) for each in transforms.transforms) % 2:
            labels, predicates = mirrored
            captions = [self.mirror(caption) for caption in captions]

        size = augmented.image.shape[:2]
        boxes = self._boxes([*objects, *regions], transforms, size)
        object_boxes, region_boxes = boxes[: len(objects)], boxes[len(objects) :]
        instances = Instances(size, gt_boxes=object_boxes, gt_classes=torch.from_numpy(labels))
        edges = Relations(torch.from_numpy(relations[:, ::2]), torch.from_numpy(predicates))
        described = Instances(size, gt_boxes=region_boxes, captions=np.array(captions, object))
        if self.is_train:
            is_crowd = torch.tensor([each["iscrowd"] for each in objects], dtype=torch.bool)
            kept = object_boxes.nonempty() & ~is_crowd
            if not kept.all():
                instances, edges = instances[kept], edges.among(kept)
            if regions:
                described = described[region_boxes.nonempty().numpy()]

        if self.load_images:
            record["image"] = torch.from_numpy(augmented.image.transpose(2, 0, 1).copy())
        return record | {
            "instances": instances,
            "relations": edges,
            "regions": described,
            "vocabulary": self.vocabularies[record["dataset"]],
        }

    def _pixels(self, record: dict[str, Any]) -> np.ndarray:
        if not self.load_images:  # augmentations need a shape, which costs no memory this way
            return np.broadcast_to(np.uint8(0), (record["height"], record["width"], 3))
        try:
            with PathManager.open(record["file_name"], "rb") as file:
                # As prediction reads it. detectron2's `read_image` turns a 16-bit photo white.
                return convert_PIL_to_numpy(load_photo(file), self.image_format)
        except (OSError, InputError) as error:
            problem = f"cannot read the image: {getattr(error, 'problem', error)}"
            raise InputError(record["file_name"], problem) from error

    def _boxes(
        self, entries: list[dict[str, Any]], transforms: T.TransformList, size: tuple[int, int]
    ) -> Boxes:
        corners = np.array([entry["bbox"] for entry in entries], float).reshape(-1, 4)
        corners = transforms.apply_box(corners)
        if self.is_train:
            corners = corners.clip(0, size[::-1] * 2)
        return Boxes(torch.from_numpy(corners))
