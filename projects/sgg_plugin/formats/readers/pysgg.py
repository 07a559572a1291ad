"""PySGG's conversion of Open Images, with `categories_dict.json` beside it."""

import os

from ..annotations import Annotations
from ..builder import GraphBuilder, NameList, check_same_length
from ..source import Box, Record, Source

BOX_ORDER = "xyxy"


class _Image(Record):
    img_fn: str
    img_size: tuple[float, float]
    bbox: list[Box]
    det_labels: list[int]
    rel: list[tuple[int, int, int]]


def recognise(source: Source) -> bool:
    """Whether the entries have `img_fn` or `det_labels`."""
    return not source.inner_keys.isdisjoint({"img_fn", "det_labels"})


def read(source: Source) -> Annotations:
    """Read the list, whose labels and relations are positions from 0."""
    names = source.companion("the names", "categories_dict.json", "*categories*.json")
    objects = NameList(source, "object", names.field("obj", list[str]))
    predicates = NameList(source, "predicate", names.field("rel", list[str]))
    graphs = []
    for _, entry in source.records(_Image):
        check_same_length(source, bbox=entry.bbox, det_labels=entry.det_labels)
        stem, suffix = os.path.splitext(entry.img_fn.strip())
        image = GraphBuilder(source, stem + (suffix or ".jpg"), *entry.img_size, stem)
        for label, box in zip(entry.det_labels, entry.bbox, strict=True):
            image.add(objects[label], box)
        for subject, object_, predicate in entry.rel:
            image.relate(subject, predicates[predicate], object_)
        graphs.append(image.build())
    return source.annotations(graphs, objects.values(), predicates.values(), ["../images"])
