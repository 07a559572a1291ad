"""COCO's images, categories and annotations, on which several formats build."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import msgspec
import numpy as np

from .annotations import Annotations
from .builder import GraphBuilder, from_xywh
from .fields import OpenRecord, image_row, to_rows
from .source import Box, Id, Record, Source, plain_id
from .writing import has_numeric_ids, plain_numbers


class Image(OpenRecord):
    """An entry of `images`."""

    id: Id
    file_name: str
    width: float | None = None
    height: float | None = None


class Category(Record):
    """An entry of `categories` or `rel_categories`."""

    id: Id
    name: str


class _Annotation(OpenRecord):
    image_id: Id
    id: Id | None = None
    category_id: Id | None = None
    bbox: Box | None = None
    iscrowd: bool | float | None = None
    score: float | None = None
    caption: str | None = None
    area: Any = None
    segmentation: msgspec.Raw = msgspec.Raw()


RESERVED_KEYS = {
    "image": {"id", "file_name", "width", "height"},
    "object": {"id", "image_id", "category_id", "bbox", "iscrowd", "score"},
}


def is_coco(source: Source) -> bool:
    """Whether the file has COCO's top-level keys."""
    return "images" in source.keys and not source.keys.isdisjoint({"annotations", "categories"})


class Detections:
    """A COCO file's images and objects.

    Attributes:
        images, categories: by id.
        rows_by_id, rows_by_position: for each image id, the row that each of its annotations got.
            It is None for one that was left out, or whose id is repeated.
    """

    def __init__(self, source: Source) -> None:
        self.categories = names_by_id(source, source.items("categories", Category))
        self.images: dict[Id, GraphBuilder] = {}
        self.rows_by_id: dict[Id, dict[Id, int | None]] = defaultdict(dict)
        self.rows_by_position: dict[Id, list[int | None]] = defaultdict(list)
        for image in source.items("images", Image, required=True):
            if (key := plain_id(image.id)) in self.images:
                raise source.error(f"the image id {key!r} is used twice")
            self.images[key] = GraphBuilder(source, image.file_name, image.width, image.height, key)
            self.images[key].fields = image.further
        for entry in source.items("annotations", _Annotation):
            self._add(source, entry)

    def _add(self, source: Source, entry: _Annotation) -> None:
        if (image := self.images.get(key := plain_id(entry.image_id))) is None:
            source.report("unknown-image", f"no image has the id {key!r}; the entry is left out")
            return
        if entry.caption is not None and entry.category_id is None:
            whole_image = (0, 0, image.size[0] or 0, image.size[1] or 0)
            image.describe(entry.caption, from_xywh(*entry.bbox or whole_image))
            return
        if entry.bbox is None or (entry.category_id is None and self.categories):
            raise source.error(f"the key `{'category_id' if entry.bbox else 'bbox'}` is missing")
        category = entry.category_id
        label = "" if category is None else self.categories.get(plain_id(category))
        row = None
        if label is None:
            message = f"no category has the id {category!r}; the object is left out"
            source.report("unknown-class", message)
        else:
            fields = entry.further or {}
            if len(entry.segmentation) > len("null"):  # without a mask, the area is the box's
                fields |= {"segmentation": entry.segmentation, "area": entry.area}
            row = image.add(label, from_xywh(*entry.bbox), bool(entry.iscrowd), entry.score, fields)
        self.rows_by_position[key].append(row)
        if entry.id is not None:
            rows, object_id = self.rows_by_id[key], plain_id(entry.id)
            if object_id in rows:
                message = f"another object of {image.file_name} has the id {object_id!r}"
                source.report("repeated-id", message)
            rows[object_id] = None if object_id in rows else row


def names_by_id(source: Source, categories: Iterable[Category]) -> dict[Id, str]:
    """The categories' names by id, in the file's order."""
    names: dict[Id, str] = {}
    listed = set()
    for category in categories:
        if names.setdefault(plain_id(category.id), category.name) != category.name:
            raise source.error(f"the id {category.id!r} has two names")
        if category.name in listed:
            source.report("repeated-name", f"{category.name!r} is listed twice, and is one class")
        listed.add(category.name)
    return names


def encode_detections(annotations: Annotations, category_ids: dict[str, int]) -> dict[str, Any]:
    """A COCO document of the images and objects. Annotation ids count from 1."""
    images = []
    objects: list[dict] = []
    keeps_ids = has_numeric_ids(annotations)
    for number, graph in enumerate(annotations.graphs, 1):
        image_id = graph.image_id if keeps_ids else number
        size = {"width": graph.width, "height": graph.height}
        further = image_row(graph, RESERVED_KEYS["image"])
        images.append({"id": image_id, "file_name": graph.file_name, **size, **further})
        fields = to_rows(graph.object_fields, len(graph.labels), RESERVED_KEYS["object"])
        # Rounding undoes the subtraction's error, which would show as 89.99999999999999.
        sides = (graph.boxes[:, 2:] - graph.boxes[:, :2]).round(9)
        for row, box in enumerate(plain_numbers(np.hstack([graph.boxes[:, :2], sides]))):
            objects.append(
                {
                    "id": len(objects) + 1,
                    "image_id": image_id,
                    "category_id": category_ids[graph.labels[row]],
                    "bbox": box,
                    "area": box[2] * box[3],
                    "iscrowd": 0 if graph.is_crowd is None else int(graph.is_crowd[row]),
                    **encode_score(graph.object_scores, row),
                    **fields[row],
                }
            )
    categories = [Category(number, name) for name, number in category_ids.items()]
    return {"info": {}, "images": images, "categories": categories, "annotations": objects}


def encode_score(scores: np.ndarray | None, row: int) -> dict[str, float]:
    """The `score` key of a row, if there are scores."""
    return {} if scores is None else {"score": float(scores[row])}
