"""COCO: boxes or captions, with or without SGG-Benchmark's `rel_annotations`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from .annotations import Annotations
from .builder import GraphBuilder, from_xywh
from .source import Box, Id, Record, Source, plain_id
from .writing import has_numeric_ids, plain_numbers, write_json

BOX_ORDER = "xywh"
HOLDS = {
    "object scores",
    "relation scores",
    "crowd flags",
    "numeric image ids",
    "category ids",
    "unused names",
    "objects with another's label and box",
}
_NO_RELATION = {"__background__", "__no_relation__"}


class Image(Record):
    id: Id
    file_name: str
    width: float | None = None
    height: float | None = None


class Category(Record):
    id: Id
    name: str


class _Annotation(Record):
    image_id: Id
    id: Id | None = None
    category_id: Id | None = None
    bbox: Box | None = None
    iscrowd: bool | float | None = None
    score: float | None = None
    caption: str | None = None
    segmentation: msgspec.Raw = msgspec.Raw()


class _Relation(Record):
    subject_id: Id
    object_id: Id
    predicate_id: Id
    image_id: Id | None = None
    id: Id | None = None
    score: float | None = None


@dataclass
class Detections:
    """A COCO file's images and objects, on which the layouts that extend COCO build.

    Attributes:
        rows: for each image id, its objects' rows by annotation id, in the file's order. An
            object that was left out, or whose id is repeated, has no row.
        places: for each image id, the row or None of each annotation in turn.
    """

    images: dict[Id, GraphBuilder]
    categories: dict[Id, str]
    rows: dict[Id, dict[Id, int | None]]
    places: dict[Id, list[int | None]]


def recognise(source: Source) -> bool:
    from . import reldn, reltr

    return is_coco(source) and not (reldn.recognise(source) or reltr.recognise(source))


def is_coco(source: Source) -> bool:
    return "images" in source.keys and not source.keys.isdisjoint({"annotations", "categories"})


def read(source: Source) -> Annotations:
    detections = read_detections(source)
    listed = source.field("rel_categories", list[Category | str], [])
    predicates = _by_id(
        source,
        [Category(n, each) if isinstance(each, str) else each for n, each in enumerate(listed, 1)],
    )
    _add_relations(source, detections, predicates, any(isinstance(each, str) for each in listed))
    categories = _sorted(detections.categories)
    annotations = source.annotations(
        [image.build() for image in detections.images.values()],
        categories.values(),
        [name for name in _sorted(predicates).values() if name not in _NO_RELATION],
        folders=["."] if source.path.name.startswith("_annotations") else [],
    )
    annotations.category_ids = {name: n for n, name in categories.items() if isinstance(n, int)}
    return annotations


def write(annotations: Annotations, path: Path) -> None:
    vocabulary = annotations.vocabulary
    # Ids start at 1, because other tools take 0 for the background.
    category_ids = {name: n for n, name in enumerate(vocabulary.objects, 1)}
    if annotations.category_ids.keys() >= category_ids.keys():
        category_ids = {name: annotations.category_ids[name] for name in category_ids}
    document = encode_detections(annotations, category_ids)
    relations: list[dict] = []
    first_id = 1
    for image, graph in zip(document["images"], annotations.graphs, strict=True):
        for row, (subject, object_) in enumerate((graph.pairs + first_id).tolist()):
            relations.append(
                {
                    "id": len(relations) + 1,
                    "image_id": image.id,
                    "subject_id": subject,
                    "object_id": object_,
                    "predicate_id": vocabulary.predicate_ids[graph.predicates[row]] + 1,
                    **_score(graph.relation_scores, row),
                }
            )
        first_id += len(graph.labels)
    predicates = [Category(n, name) for n, name in enumerate(vocabulary.predicates, 1)]
    write_json(document | {"rel_categories": predicates, "rel_annotations": relations}, path)


def encode_detections(annotations: Annotations, category_ids: dict[str, int]) -> dict[str, Any]:
    """A COCO document of the images and objects. Annotation ids count from 1."""
    images = []
    objects: list[dict] = []
    keeps_ids = has_numeric_ids(annotations)
    for number, graph in enumerate(annotations.graphs, 1):
        image_id = graph.image_id if keeps_ids and graph.image_id is not None else number
        images.append(Image(image_id, graph.file_name, graph.width, graph.height))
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
                    **_score(graph.object_scores, row),
                }
            )
    categories = [Category(n, name) for name, n in category_ids.items()]
    return {"info": {}, "images": images, "categories": categories, "annotations": objects}


def _score(scores: np.ndarray | None, row: int) -> dict[str, float]:
    return {} if scores is None else {"score": float(scores[row])}


def read_detections(source: Source) -> Detections:
    categories = read_categories(source)
    images: dict[Id, GraphBuilder] = {}
    for position, image in enumerate(source.field("images", list[Image])):
        source.record, key = f"images[{position}]", plain_id(image.id)
        if key in images:
            raise source.error(f"the image id {key!r} is used twice")
        images[key] = GraphBuilder(source, image.file_name, image.width, image.height, key)
    found = Detections(images, categories, {key: {} for key in images}, {key: [] for key in images})
    masks = 0
    for entry in source.items("annotations", _Annotation):
        _add_annotation(source, found, entry)
        masks += len(entry.segmentation) > 4
    source.note_unread(masks, "masks")
    return found


def read_categories(source: Source) -> dict[Id, str]:
    return _by_id(source, source.field("categories", list[Category], []))


def _add_annotation(source: Source, found: Detections, entry: _Annotation) -> None:
    key = plain_id(entry.image_id)
    if (image := found.images.get(key)) is None:
        source.report("unknown-image", f"no image has the id {key!r}; the annotation is left out")
        return
    if entry.caption is not None and entry.category_id is None:
        whole_image = (0, 0, image.size[0] or 0, image.size[1] or 0)
        image.describe(entry.caption, from_xywh(*entry.bbox or whole_image))
        return
    if entry.bbox is None:
        raise source.error("the key `bbox` is missing")
    if entry.category_id is None and found.categories:
        raise source.error("the key `category_id` is missing")
    label = "" if entry.category_id is None else found.categories.get(plain_id(entry.category_id))
    row = None
    if label is None:
        message = f"no category has the id {entry.category_id!r}; the object is left out"
        source.report("unknown-class", message)
    else:
        row = image.add(label, from_xywh(*entry.bbox), bool(entry.iscrowd), entry.score)
    found.places[key].append(row)
    if entry.id is not None:
        rows, name = found.rows[key], plain_id(entry.id)
        if name in rows:
            source.report("repeated-id", f"another object of {image.file_name} has the id {name!r}")
        rows[name] = None if name in rows else row


def _add_relations(
    source: Source, found: Detections, predicates: dict[Id, str], by_position: bool
) -> None:
    relations = source.field("rel_annotations", list[_Relation], [])
    owners: dict[Id, Id] = {}
    if any(relation.image_id is None for relation in relations):
        owners = {name: key for key, rows in found.rows.items() for name in rows}
    for position, relation in enumerate(relations):
        source.record = f"rel_annotations[{position}]"
        if relation.id is not None:
            source.record += f" (id {relation.id})"
        subject, object_ = plain_id(relation.subject_id), plain_id(relation.object_id)
        key = owners.get(subject, "") if relation.image_id is None else plain_id(relation.image_id)
        predicate = predicates.get(plain_id(relation.predicate_id))
        if predicate is None and by_position:  # then all the ids are probably off by one
            raise source.error(
                f"the predicate id {relation.predicate_id!r} is not among the "
                f"{len(predicates)} names of rel_categories, which are counted from 1"
            )
        if predicate is None or predicate in _NO_RELATION:
            message = f"no predicate has the id {relation.predicate_id!r}; the relation is left out"
            source.report("unknown-predicate", message)
        elif key not in found.images:
            source.report("unknown-image", f"no image has the id {key!r}; the relation is left out")
        else:
            rows = found.rows[key]
            found.images[key].relate(
                rows.get(subject), predicate, rows.get(object_), relation.score
            )


def _by_id(source: Source, categories: list[Category]) -> dict[Id, str]:
    names: dict[Id, str] = {}
    seen = set()
    for category in categories:
        if names.setdefault(plain_id(category.id), category.name) != category.name:
            raise source.error(f"the id {category.id!r} has two names")
        if category.name in seen:
            source.report("repeated-name", f"{category.name!r} is listed twice, and is one class")
        seen.add(category.name)
    return names


def _sorted(names: dict[Id, str]) -> dict[Id, str]:
    return dict(sorted(names.items(), key=lambda item: (isinstance(item[0], str), item[0])))
