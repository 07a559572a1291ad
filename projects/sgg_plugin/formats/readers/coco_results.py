"""COCO's detection results: a bare list of boxes, as most detectors write them."""

import os
from contextlib import suppress
from pathlib import Path

from ...errors import InputError
from ..annotations import Annotations
from ..builder import GraphBuilder, from_xywh, option
from ..coco_layout import Category, Image, names_by_id
from ..fields import OpenRecord
from ..source import Box, Id, Source, plain_id

BOX_ORDER = "xywh"
_COCO_FILES = ["*instances*.json", "*.coco.json", "image_info*.json"]


class _Result(OpenRecord):
    bbox: Box
    image_id: Id | None = None
    file_name: str | None = None
    category_id: Id | None = None
    category_name: str | None = None
    label: str | None = None
    score: float | None = None


def recognise(source: Source) -> bool:
    """Whether the file is a list of boxes that each name their image."""
    return (
        not source.keys
        and "bbox" in source.inner_keys
        and not source.inner_keys.isdisjoint({"image_id", "file_name"})
        and source.inner_keys.isdisjoint({"objects", "img_fn"})
    )


def read(source: Source, coco: str | os.PathLike[str] | None = None) -> Annotations:
    """Read the boxes. `coco` is the file that names images and categories, if none is nearby."""
    source.files += [Path(coco)] if coco else []
    results = [result for _, result in source.records(_Result)]
    keys = [row.file_name if row.image_id is None else plain_id(row.image_id) for row in results]
    listed, categories = (
        _read_reference(Source(coco)) if coco else _find_reference(source, set(keys))
    )
    images: dict[Id, GraphBuilder] = {}
    unnamed = 0
    for position, (key, result) in enumerate(zip(keys, results, strict=True)):
        source.record = f"entry {position}"
        if key is None:
            raise source.error("the key `image_id` is missing")
        if key not in images:
            image = listed.get(key) or Image(key, result.file_name or str(key))
            images[key] = GraphBuilder(source, image.file_name, image.width, image.height, key)
        label = result.label or result.category_name or ""
        if not label and result.category_id is not None:
            label = categories.get(plain_id(result.category_id), "")
            if categories and not label:
                raise source.error(f"the COCO file has no category {result.category_id!r}")
            unnamed += not label
        images[key].add(label, from_xywh(*result.bbox), score=result.score, fields=result.further)
    annotations = source.annotations(
        [image.build() for image in images.values()], categories.values()
    )
    if unnamed:
        message = f"{unnamed:,} boxes have no label, as nothing names their category ids; put the "
        message += f"dataset's COCO file beside this one, or name it with {option('coco')}"
        source.report("unnamed-class", message, unnamed)
    return annotations


def _read_reference(coco: Source) -> tuple[dict[Id, Image], dict[Id, str]]:
    images = coco.items("images", Image, required=True)
    return {plain_id(image.id): image for image in images}, names_by_id(
        coco, coco.items("categories", Category)
    )


def _find_reference(source: Source, image_ids: set) -> tuple[dict[Id, Image], dict[Id, str]]:
    """The images and categories of the smallest COCO file nearby that has all these images."""
    nearby = source.all_beside(*_COCO_FILES, *(f"annotations/{name}" for name in _COCO_FILES))
    for path in sorted(nearby, key=os.path.getsize):
        with suppress(InputError):  # not a COCO file after all
            images, categories = _read_reference(Source(path))
            if image_ids <= images.keys():
                source.notes.append(f"images and categories are named by {path.name}")
                return images, categories
    return {}, {}
