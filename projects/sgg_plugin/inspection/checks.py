"""Faults that show in the graphs, whatever their format was."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from ..formats import Annotations, Problem
from ..formats.builder import option
from ..graph import SceneGraph

_ROUNDING = 0.02  # COCO gives x and width to two decimals, so their sum may be a little over


def missing_photos(annotations: Annotations, absent: list[SceneGraph]) -> Iterator[Problem]:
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
    for (name, _), count in Counter((graph.file_name, graph.frame) for graph in graphs).items():
        if count > 1:
            yield Problem("repeated-image", f"image {name!r}", f"it has {count:,} entries")


def bad_boxes(graphs: list[SceneGraph]) -> Iterator[Problem]:
    """Objects and regions that are empty or leave their image."""
    for what, parts in (
        ("object", [graph.boxes for graph in graphs]),
        ("region", [graph.caption_boxes for graph in graphs]),
    ):
        counts = np.array([len(part) for part in parts], int)
        owners, starts = np.repeat(np.arange(len(graphs)), counts), counts.cumsum() - counts
        boxes = np.concatenate([np.empty((0, 4)), *parts])
        sizes = np.reshape([(g.width or np.inf, g.height or np.inf) for g in graphs], (-1, 2))
        excess = np.maximum(-boxes[:, :2], boxes[:, 2:] - sizes[owners]).max(axis=1)
        is_empty = (boxes[:, 2:] <= boxes[:, :2]).any(axis=1)
        for at in np.flatnonzero(is_empty | (excess > _ROUNDING)).tolist():
            graph, row = graphs[owners[at]], at - starts[owners[at]]
            name = (graph.labels if what == "object" else graph.captions)[row]
            record = f"{_record(graph)}, {what} {row}"
            described = f"{name!r} at [{', '.join(f'{each:g}' for each in boxes[at].tolist())}]"
            if is_empty[at]:
                yield Problem("empty-box", record, f"{described} has no area")
            else:
                kind = "outside-by-a-pixel" if excess[at] <= 1 else "outside-image"
                size = f", which is {graph.width} x {graph.height}" if graph.width else ""
                yield Problem(kind, record, f"{described} leaves the image{size}")


def bad_relations_and_repeats(graphs: list[SceneGraph]) -> Iterator[Problem]:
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
