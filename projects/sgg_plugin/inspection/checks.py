"""Faults that show in the graphs, whatever their format was."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from ..formats import Annotations, Problem
from ..formats.box_orders import stack_boxes
from ..formats.builder import option
from ..graph import SceneGraph

_ROUNDING = 0.02  # COCO gives x and width to two decimals, so their sum may be a little over


def missing_photos(annotations: Annotations, absent: list[SceneGraph]) -> Iterator[Problem]:
    """A problem for each absent photo, or one for all if none is there."""
    folders = ", ".join(map(str, annotations.image_folders))
    if len(absent) > 1 and len(absent) == len(annotations.graphs):
        message = (
            f"none of the photos, such as {absent[0].file_name!r}, is in {folders}; "
            f"name their folder with {option('images')}"
        )
        yield Problem("missing-photo", "", message, len(absent))
        return
    for graph in absent:
        yield Problem("missing-photo", _record(graph), f"it is not in {folders}")


def repeated_images(graphs: list[SceneGraph]) -> Iterator[Problem]:
    """Images that have several entries."""
    for (name, _), count in Counter((graph.file_name, graph.frame) for graph in graphs).items():
        if count > 1:
            yield Problem("repeated-image", f"image {name!r}", f"it has {count:,} entries")


def bad_boxes(graphs: list[SceneGraph]) -> Iterator[Problem]:
    """Objects and regions that are empty or leave their image."""
    for noun, name in (("object", "boxes"), ("region", "caption_boxes")):
        boxes, sizes = stack_boxes(graphs, name)
        starts = np.cumsum([0, *(len(getattr(graph, name)) for graph in graphs)])
        excess = np.maximum(-boxes[:, :2], boxes[:, 2:] - sizes).max(axis=1)
        is_empty = (boxes[:, 2:] <= boxes[:, :2]).any(axis=1)
        for index in np.flatnonzero(is_empty | (excess > _ROUNDING)).tolist():
            position = starts.searchsorted(index, "right") - 1
            graph, row = graphs[position], index - starts[position]
            text = (graph.labels if noun == "object" else graph.captions)[row]
            record = f"{_record(graph)}, {noun} {row}"
            described = f"{text!r} at [{', '.join(map('{:g}'.format, boxes[index].tolist()))}]"
            if is_empty[index]:
                yield Problem("empty-box", record, f"{described} has no area")
            else:
                kind = "outside-by-a-pixel" if excess[index] <= 1 else "outside-image"
                size = f", which is {graph.width} x {graph.height}" if graph.width else ""
                yield Problem(kind, record, f"{described} leaves the image{size}")


def bad_relations_and_repeats(graphs: list[SceneGraph]) -> Iterator[Problem]:
    """Repeated and unlabelled objects, repeated relations and self-relations."""
    for graph in graphs:
        boxes = list(map(tuple, graph.boxes.tolist()))
        first_rows: dict[tuple, int] = {}
        for row, key in enumerate(zip(graph.labels, boxes, strict=True)):
            if (first := first_rows.setdefault(key, row)) != row:
                message = f"{key[0]!r} has the label and box of object {first}"
                yield Problem("repeated-object", f"{_record(graph)}, object {row}", message)
        if unlabelled := graph.labels.count(""):
            yield Problem("no-label", _record(graph), "it has boxes without a label", unlabelled)
        for row, (subject, object_) in enumerate(graph.pairs.tolist()):
            if boxes[subject] == boxes[object_]:
                yield _about_relation("self-relation", graph, row, "joins a box to itself")
            triplet = (subject, graph.predicates[row], object_)
            if (first := first_rows.setdefault(triplet, row)) != row:
                yield _about_relation("repeated-relation", graph, row, f"repeats relation {first}")


def _about_relation(kind: str, graph: SceneGraph, row: int, fault: str) -> Problem:
    subject, object_ = (graph.labels[end] for end in graph.pairs[row])
    triplet = f"{subject} {graph.predicates[row]} {object_}"
    return Problem(kind, f"{_record(graph)}, relation {row}", f"{triplet!r} {fault}")


def _record(graph: SceneGraph) -> str:
    return f"image {graph.file_name!r}"
