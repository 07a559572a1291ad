"""RelDN's layout: COCO detections beside relations in VRD's structure, and its adaptations."""

import re
from pathlib import Path

import numpy as np

from ...errors import SggError
from ...graph import SceneGraph, Vocabulary
from .. import coco_layout
from ..annotations import Annotations
from ..builder import GraphBuilder, option
from ..coco_layout import Detections, encode_detections, is_coco
from ..names import tidy
from ..source import Box, Id, Source, split_in
from ..vrd_layout import End, IdsOrNames, is_vrd, read_relations, read_vrd, to_corners
from ..writing import plain_numbers, require_distinct_names

EXTENDS = ("coco", "vrd")
HOLDS = {"object scores", "crowd flags", "numeric image ids", "unused names"}
SHARED_FILES = ("objects.json", "predicates.json")  # each split's conversion may extend them
RESERVED_KEYS = coco_layout.RESERVED_KEYS

_RELATION_FILES = ("rel_annotations_", "rel_only_annotations_", "new_annotations_")
_Triplets = list[tuple[End, Id, End]]


def recognise(source: Source) -> bool:
    """Whether the file has its other half beside it, or has an adaptation's `sbj`."""
    if is_vrd(source):
        return "sbj" in source.inner_keys or _other_half(source) is not None
    return is_coco(source) and "rel_annotations" not in source.keys and bool(_other_half(source))


def read(source: Source, box_order: str | None = None) -> Annotations:
    """Read a split from either of its two files, or the relations alone if that is all there is."""
    if (other_half := _other_half(source)) is None:
        return read_vrd(source, box_order)
    other = source.companion("its other half", other_half.name)
    boxes, relations = (source, other) if is_coco(source) else (other, source)
    detections = Detections(boxes)
    listed = None if source.beside("objects.json") else list(detections.categories.values())
    objects = IdsOrNames(relations, "object", listed)
    predicates = IdsOrNames(relations, "predicate")
    images = list(detections.images.values())
    del detections  # its annotation ids take a tenth of the memory, and the join goes by box
    by_name = {image.file_name: image for image in images}
    related_names = set()
    order = box_order or _infer_order(relations, by_name)
    for file_name, triplets in read_relations(relations):
        if file_name in related_names:
            raise relations.error("the image has two entries; join their lists")
        related_names.add(file_name)
        if file_name not in by_name:
            relations.report("unknown-image", f"{boxes.path.name} lacks the image; it is added")
            images.append(by_name.setdefault(file_name, GraphBuilder(relations, file_name)))
        image = by_name[file_name]
        labels = [objects[end.category] for triplet in triplets for end in triplet[::2]]
        rows = iter(_join(relations, image, labels, _corners(triplets, order)))
        for (_, predicate, _), subject, object_ in zip(triplets, rows, rows, strict=True):
            image.relate(subject, predicates[predicate], object_)
    split = source.split or "train"
    return source.annotations(
        [image.build() for image in images],
        objects.listed,
        predicates.listed,
        # Open Images' "val" photos are a part of its training photos.
        ["VG_100K", "VG_100K_2", f"{split}_images", "../train", "../images"],
    )


def documents(annotations: Annotations, path: Path) -> dict[Path, object]:
    """The files of one split. Name lists in the folder are extended, so that their ids hold.

    Args:
        path: the folder, or the `rel_annotations_SPLIT.json` in it.
    """
    require_distinct_names(annotations)
    folder, split = path, split_in(annotations.path.stem) or "train"
    if path.suffix.lower() in (".json", ".gz"):
        if not path.match("rel_annotations_*.json"):
            raise SggError(
                "RelDN's layout is several files: name a folder or a rel_annotations_SPLIT.json"
            )
        folder, split = path.parent, path.stem.removeprefix("rel_annotations_")
    lists = [folder / name for name in SHARED_FILES]
    existing = [Source(file).as_names() if file.exists() else None for file in lists]
    vocabulary = Vocabulary(*(names or () for names in existing)) | annotations.vocabulary
    extended = [list(vocabulary.objects), list(vocabulary.predicates)]
    relations = {graph.file_name: _relations(graph, vocabulary) for graph in annotations.graphs}
    return {
        **{
            file: new
            for file, old, new in zip(lists, existing, extended, strict=True)
            if new != old
        },
        folder / f"rel_annotations_{split}.json": relations,
        folder / f"detections_{split}.json": encode_detections(annotations, vocabulary.object_ids),
    }


def _relations(graph: SceneGraph, vocabulary: Vocabulary) -> list[dict]:
    boxes = plain_numbers(graph.boxes[:, [1, 3, 0, 2]] - np.array([0, 1, 0, 1]))
    objects = [
        {"category": vocabulary.object_ids[label], "bbox": box}
        for label, box in zip(graph.labels, boxes, strict=True)
    ]
    return [
        {
            "predicate": vocabulary.predicate_ids[name],
            "subject": objects[subject],
            "object": objects[object_],
        }
        for (subject, object_), name in zip(graph.pairs.tolist(), graph.predicates, strict=True)
    ]


def _other_half(source: Source) -> Path | None:
    name = source.name.name.lower()
    if name.startswith("detections_"):
        return source.beside(
            *(name.replace("detections_", prefix, 1) for prefix in _RELATION_FILES)
        )
    if name.startswith(_RELATION_FILES):
        return source.beside(re.sub("|".join(_RELATION_FILES), "detections_", name, count=1))
    return None


def _corners(triplets: _Triplets, order: str) -> list[Box]:
    """The boxes of each triplet's subject and object, in turn."""
    numbers = [end.bbox for triplet in triplets for end in triplet[::2]]
    if order == "yyxx":  # the usual order, for which numpy's overhead would dominate
        return [(x1, y1, x2 + 1, y2 + 1) for y1, y2, x1, x2 in numbers]
    return list(map(tuple, to_corners(np.reshape(numbers, (-1, 4)), order).tolist()))


def _join(source: Source, image: GraphBuilder, labels: list[str], boxes: list[Box]) -> list[int]:
    """The rows of the image's objects with these labels and boxes. Missing ones are added."""
    exact = {
        key: row for row, key in enumerate(zip(map(tidy, image.labels), image.boxes, strict=True))
    }
    near: dict[tuple, int] = {}
    rows = []
    for key in zip(map(tidy, labels), boxes, strict=True):
        if key not in exact:
            near = near or _near_keys(exact)
            row = near.get(_rounded(*key, 6), near.get(_rounded(*key, 2)))
            if row is None:
                row = image.add(*key)
                message = f"{key[0]!r} at {list(key[1])} is not among the detections; it is added"
                source.report("unlisted-object", message)
            exact[key] = row
        rows.append(exact[key])
    return rows


def _near_keys(rows: dict[tuple[str, Box], int]) -> dict[tuple, int]:
    """The same rows, under keys that forgive rounding and a disagreement about inclusive ends."""
    return {
        _rounded(label, (x1, y1, x2 + offset, y2 + offset), digits): row
        for offset, digits in ((-1, 2), (1, 2), (0, 2), (0, 6))
        for (label, (x1, y1, x2, y2)), row in rows.items()
    }


def _rounded(label: str, box: Box, digits: int) -> tuple:
    # The small offset makes 0.175 and 0.17500000000000004 round alike.
    return (label, digits, *(round(number + 3e-10, digits) for number in box))


def _infer_order(source: Source, images: dict[str, GraphBuilder]) -> str:
    """The order in which the first relations' boxes are those of the detections."""
    matches, total = dict.fromkeys(["yyxx", "xyxy", "xywh"], 0), 0
    for file_name, triplets in read_relations(source):
        if not triplets:
            continue
        detected = np.reshape(images[file_name].boxes if file_name in images else [], (1, -1, 4))
        for order in matches:
            corners = np.reshape(_corners(triplets[:50], order), (-1, 1, 4))
            matches[order] += (np.abs(corners - detected) <= 1.01).all(axis=2).any(axis=1).sum()
        if (total := total + 2 * len(triplets[:50])) > 500:
            break
    source.record = ""
    order = max(matches, key=matches.__getitem__)
    if total and not matches[order]:
        message = "the box order cannot be told, as the relations' boxes match no detection; "
        source.report("box-order", f"{message}set it with {option('box_order')}", fatal=True)
    elif order != "yyxx":
        source.notes.append(f"relations' boxes are read as {order}, which matches the detections")
    return order
