"""VRD's map from file names to relations with their own two boxes, which RelDN shares."""

import os
from collections.abc import Iterator

import numpy as np

from .annotations import Annotations
from .box_orders import infer_order, reorder, wrong_order
from .builder import GraphBuilder, NameList
from .source import Box, Id, Record, Source, plain_id

# The second list of predicates is that of RelDN's Open Images V4.
_NAME_LISTS = {
    "object": ("objects.json",),
    "predicate": ("predicates.json", "rel_9_predicates.json"),
}


class End(Record):
    """A relation's subject or object."""

    category: Id
    bbox: Box


class _Relation(Record):
    predicate: Id
    subject: End | None = None
    object: End | None = None
    sbj: End | None = None
    obj: End | None = None


class _Size(Record):
    width: float
    height: float


class IdsOrNames(NameList):
    """Resolves labels that may be positions in a name list, or the names themselves."""

    def __init__(self, source: Source, kind: str, names: list[str] | None = None) -> None:
        self._list_file = _NAME_LISTS[kind][0]
        if names is None:
            path = source.beside(*_NAME_LISTS[kind])
            names = Source(path).as_names() if path else []
        super().__init__(source, kind, names)
        self.listed = names
        self._resolved = {name: name for name in names}

    def __missing__(self, label: Id) -> str:
        if isinstance(label, int):
            if not self.listed:
                raise self._source.error(f"ids need their names in {self._list_file}, beside it")
            return super().__missing__(label)
        if label not in self._resolved:
            position = plain_id(label)
            is_position = self.listed and isinstance(position, int)
            self._resolved[label] = self[position] if is_position else label
        return self._resolved[label]


def is_vrd(source: Source) -> bool:
    """Whether the file has VRD's structure."""
    if not source.keys or not source.keys.isdisjoint({"images", "file_name"}):
        return False
    if not source.inner_keys:
        return all("." in str(key) and bytes(raw) == b"[]" for key, raw in source.entries)
    return source.inner_keys >= {"predicate", "bbox"}


def read_vrd(source: Source, box_order: str | None = None) -> Annotations:
    """Read the relations, with an object for each distinct label and box."""
    objects, predicates = IdsOrNames(source, "object"), IdsOrNames(source, "predicate")
    sizes = _sizes(source)
    graphs = []
    for file_name, relations in read_relations(source):
        size = sizes.get(file_name) or sizes.get(os.path.splitext(file_name)[0], (0, 0))
        image = GraphBuilder(source, file_name, *size)
        for subject, predicate, object_ in relations:
            image.relate(
                image.find_or_add(objects[subject.category], subject.bbox),
                predicates[predicate],
                image.find_or_add(objects[object_.category], object_.bbox),
            )
        graphs.append(image.build())
    split = source.split or "train"
    folders = [f"sg_dataset/sg_{split}_images", f"sg_{split}_images", f"{split}_images", "VG_100K"]
    annotations = source.annotations(graphs, objects.listed, predicates.listed, folders)
    _order_boxes(source, annotations, box_order)
    return annotations


def read_relations(source: Source) -> Iterator[tuple[str, list[tuple[End, Id, End]]]]:
    """Each file name with its (subject, predicate, object) triplets, as they are written."""
    if source.entries and not source.keys:
        raise source.error("must map file names to relations, but is a list")
    for file_name, relations in source.records(list[_Relation]):
        triplets: list[tuple[End, Id, End]] = []
        for relation in relations:
            subject, object_ = relation.subject or relation.sbj, relation.object or relation.obj
            if subject is None or object_ is None:
                source.record += f"[{len(triplets)}]"
                raise source.error("a relation needs `subject` and `object`, or `sbj` and `obj`")
            triplets.append((subject, relation.predicate, object_))
        yield file_name.strip(), triplets


def _is_adapted(source: Source) -> bool:
    """Whether the file departs from the published layout, so that its box order is open."""
    return "sbj" in source.inner_keys or source.beside(*_NAME_LISTS["predicate"]) is None


def to_corners(numbers: np.ndarray, order: str) -> np.ndarray:
    """The continuous corners of (N, 4) numbers as written. VRD's own order is inclusive."""
    corners = reorder(numbers, "xyxy", order)
    return corners + np.array([0, 0, 1, 1]) if order == "yyxx" else corners


def _order_boxes(source: Source, annotations: Annotations, box_order: str | None) -> None:
    is_open = not box_order and _is_adapted(source)
    order = infer_order(annotations, ("yyxx", "xyxy")) if is_open else box_order or "yyxx"
    for graph in annotations.graphs:
        graph.boxes = to_corners(graph.boxes, order)
    if not (box_order or is_open) and (problem := wrong_order(annotations.graphs, order)):
        annotations.problems.append(problem)


def _sizes(source: Source) -> dict[str, tuple[float, float]]:
    """Sizes by file name, and by stem for names whose extension differs between the files."""
    path = source.beside(f"{source.split}_image_metadata.json", "image_metadata.json")
    records = Source(path).records(_Size) if path else ()
    sizes = {str(name): (size.width, size.height) for name, size in records}
    return {os.path.splitext(name)[0]: size for name, size in sizes.items()} | sizes
