"""Panoptic Scene Graphs, by their boxes."""

from ..annotations import Annotations
from ..builder import GraphBuilder, NameList, check_same_length, choose_splits
from ..fields import OpenRecord
from ..source import Box, Id, Record, Source, plain_id

BOX_ORDER = "xyxy"


class _Object(Record):
    bbox: Box
    category_id: int


class _Segment(Record):
    id: Id | None = None  # the mask's value in the image's `pan_seg_file_name`
    iscrowd: bool | float = False


class _Image(OpenRecord):
    image_id: Id
    file_name: str
    annotations: list[_Object]
    width: float | None = None
    height: float | None = None
    segments_info: list[_Segment] | None = None
    relations: list[tuple[int, int, int]] | None = None


def recognise(source: Source) -> bool:
    """Whether the file has `data` and `thing_classes`."""
    return source.keys >= {"data", "thing_classes"}


def read(source: Source, split: str | None = None) -> Annotations:
    """Read "train", "test" or "all"."""
    classes = source.field("thing_classes", list[str]) + list(source.items("stuff_classes", str))
    objects = NameList(source, "category", classes)
    predicates = NameList(source, "predicate", source.field("predicate_classes", list[str]))
    test_ids = set(map(plain_id, source.field("test_image_ids", list[Id], [])))
    entries = list(source.items("data", _Image, required=True))
    splits = ["test" if plain_id(entry.image_id) in test_ids else "train" for entry in entries]
    chosen = choose_splits(source, split, {name: splits.count(name) for name in ("train", "test")})
    graphs, repeats = [], 0
    for position, entry in enumerate(entries):
        if splits[position] not in chosen:
            continue
        source.record = f"data[{position}]"
        segments = entry.segments_info or [_Segment()] * len(entry.annotations)
        check_same_length(source, annotations=entry.annotations, segments_info=segments)
        image_id = plain_id(entry.image_id)
        image = GraphBuilder(source, entry.file_name, entry.width, entry.height, image_id)
        image.fields = entry.further
        for object_, segment in zip(entry.annotations, segments, strict=True):
            fields = None if segment.id is None else {"segment_id": segment.id}
            image.add(
                objects[object_.category_id], object_.bbox, bool(segment.iscrowd), None, fields
            )
        relations = entry.relations or []
        if splits[position] == "test":  # published figures count a repeated triplet once
            repeats += len(relations) - len(set(relations))
            relations = list(dict.fromkeys(relations))
        for subject_row, object_row, predicate in relations:
            image.relate(subject_row, predicates[predicate], object_row)
        graphs.append(image.build())
    if repeats:
        source.notes.append(f"{repeats:,} repeats of test triplets are left out, as in OpenPSG")
    return source.annotations(graphs, classes, predicates.values(), ["coco", "../coco"])
