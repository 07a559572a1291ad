"""From a dataset dict to a model's input."""

from collections.abc import Iterable, Sequence

import numpy as np
import torch
from detectron2.data import transforms as T
from detectron2.data.detection_utils import convert_PIL_to_numpy
from detectron2.structures import Boxes, Instances
from detectron2.utils.file_io import PathManager

from ..errors import InputError, SggError
from ..graph import Vocabulary
from ..images import load_photo
from ..structures import Relations
from ..structures.names import translate_ids
from .catalog import DatasetNames, as_names, dataset_vocabulary, load_annotations
from .dicts import DatasetDict, xyxy_boxes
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
        merge_classes: number the classes of all datasets as one list, `dataset_vocabulary`'s, for
            a plain detector, which reads no "vocabulary".
    """

    def __init__(
        self,
        datasets: DatasetNames,
        is_train: bool,
        augmentations: Sequence[T.Augmentation] = (),
        load_images: bool = True,
        image_format: str = "RGB",
        side_words: Iterable[Sequence[str]] = SIDE_WORDS,
        merge_classes: bool = False,
    ) -> None:
        self.is_train, self.load_images, self.image_format = is_train, load_images, image_format
        flips = [step for step in augmentations if isinstance(step, T.RandomFlip)]
        if any(flip.vertical for flip in flips):
            raise SggError("a vertical flip would falsify predicates such as 'on'; remove it")
        self.augment = T.AugmentationList(list(augmentations))
        self.augment_unflipped = T.AugmentationList([a for a in augmentations if a not in flips])

        self.mirror = Mirror(side_words)
        self.vocabularies = {name: load_annotations(name).vocabulary for name in as_names(datasets)}
        self.merged_classes = dataset_vocabulary(datasets).objects if merge_classes else None
        self.mirrored_ids = {
            name: (self.mirror.ids(vocabulary.objects), self.mirror.ids(vocabulary.predicates))
            for name, vocabulary in self.vocabularies.items()
        }

    def __call__(self, record: DatasetDict) -> DatasetDict:
        record, dataset = dict(record), self._dataset_of(record)
        objects, regions = record.pop("annotations", []), record.pop("regions", [])
        relations = np.array(record.pop("relations", ()), np.int64).reshape(-1, 3)
        labels = np.array([entry["category_id"] for entry in objects], np.int64)
        predicates = relations[:, 1]
        captions = [region["caption"] for region in regions]

        pixels = self._pixels(record)
        record["height"], record["width"] = pixels.shape[:2]
        mirrored_objects, mirrored_predicates = self.mirrored_ids[dataset]
        mirrored = mirrored_objects[labels], mirrored_predicates[predicates]
        can_flip = all((ids >= 0).all() for ids in mirrored)
        augmented = T.AugInput(pixels)
        transforms = (self.augment if can_flip else self.augment_unflipped)(augmented)
        if sum(isinstance(step, T.HFlipTransform) for step in transforms.transforms) % 2:
            labels, predicates = mirrored
            captions = [self.mirror(caption) for caption in captions]

        size = augmented.image.shape[:2]
        corners = transforms.apply_box(xyxy_boxes([*objects, *regions], record))
        boxes = Boxes(corners.clip(0, size[::-1] * 2) if self.is_train else corners)
        object_boxes, region_boxes = boxes[: len(objects)], boxes[len(objects) :]
        vocabulary, classes = self.vocabularies[dataset], torch.from_numpy(labels)
        if self.merged_classes:
            classes = translate_ids(classes, vocabulary.objects, self.merged_classes)
            vocabulary = Vocabulary(self.merged_classes, vocabulary.predicates)
        instances = Instances(size, gt_boxes=object_boxes, gt_classes=classes)
        edges = Relations(torch.from_numpy(relations[:, ::2]), torch.from_numpy(predicates))
        if "drop_rates" in record:  # from `bi_level_resampling`
            edges.dropped = torch.from_numpy(np.random.rand(len(edges)) < record.pop("drop_rates"))
        captioned = Instances(size, gt_boxes=region_boxes, captions=np.array(captions, object))
        if self.is_train:
            is_crowd = torch.tensor([entry.get("iscrowd", 0) for entry in objects]).bool()
            kept = object_boxes.nonempty() & ~is_crowd
            if not kept.all():
                instances, edges = instances[kept], edges.among(kept)
            if regions:
                captioned = captioned[region_boxes.nonempty().numpy()]

        if self.load_images:
            record["image"] = torch.from_numpy(augmented.image.transpose(2, 0, 1).copy())
        return record | {
            "instances": instances,
            "relations": edges,
            "regions": captioned,
            "vocabulary": vocabulary,
        }

    def _dataset_of(self, record: DatasetDict) -> str:
        if record.get("dataset") in self.vocabularies:
            return record["dataset"]
        if len(set(self.vocabularies.values())) > 1:
            raise SggError(
                f"{', '.join(self.vocabularies)} differ in their class names, so their dicts must "
                "come from sgg_plugin.data.load_dataset_dicts"
            )
        return next(iter(self.vocabularies))

    def _pixels(self, record: DatasetDict) -> np.ndarray:
        if not self.load_images:  # augmentations need a shape, which costs no memory this way
            return np.broadcast_to(np.uint8(0), (record["height"], record["width"], 3))
        try:
            with PathManager.open(str(record["file_name"]), "rb") as file:
                # Read as in prediction. detectron2's `read_image` turns a 16-bit photo white.
                return convert_PIL_to_numpy(load_photo(file), self.image_format)
        except (OSError, InputError) as error:
            problem = f"cannot read the image: {getattr(error, 'problem', error)}"
            raise InputError(record["file_name"], problem) from error
