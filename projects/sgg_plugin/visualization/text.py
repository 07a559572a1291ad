"""A graph as text for a language model, which cannot see the photo."""

from collections import defaultdict

import numpy as np

from ..graph import SceneGraph
from ..graph.boxes import area
from ..terminal import printable
from .names import best_first, instance_names, shown_labels, title

_PLACES = (
    ("top left", "top", "top right"),
    ("left", "centre", "right"),
    ("bottom left", "bottom", "bottom right"),
)
_SMALL_SHARE, _LARGE_SHARE = 0.02, 0.25  # of the image's area


def to_text(graph: SceneGraph, scores: bool = True) -> str:
    """Each object under a name of its own, with its place and size, and then the relations.

    Args:
        scores: state the confidences, if the graph has any.
    """
    graph, names, orders = best_first(graph), instance_names(graph), _orders(graph)
    size = (graph.width, graph.height) if graph.width and graph.height else None
    extent = f", {size[0]} x {size[1]} pixels" if size else ""
    lines = [
        f"Image: {title(graph)}{extent}",
        "Boxes are [left, top, right, bottom] in pixels. Left and right are the viewer's.",
        "Objects:" if names else "Objects: none found",
    ]
    for row, box in enumerate(graph.boxes):
        details = [*(_place_and_size(box, size) if size else ()), *orders[row]]
        details.append(f"box {[round(corner) for corner in box.tolist()]}")
        if graph.is_crowd is not None and graph.is_crowd[row]:
            details.insert(0, "a group")
        if scores and graph.object_scores is not None:
            details.append(f"confidence {graph.object_scores[row]:.2f}")
        lines.append(f"- {names[row]}: {', '.join(details)}")
    lines.append("Relations:" if graph.predicates else "Relations: none found")
    for row, (subject, object_) in enumerate(graph.pairs.tolist()):
        line = f"- {names[subject]} | {printable(graph.predicates[row])} | {names[object_]}"
        if scores and graph.relation_scores is not None:
            line += f" (confidence {graph.relation_scores[row]:.2f})"
        lines.append(line)
    return "\n".join(lines)


def _place_and_size(box: np.ndarray, size: tuple[int, int]) -> tuple[str, str]:
    """The ninth of the image that holds the box's centre, and a word for its area."""
    column, row = (3 * (box[:2] + box[2:]) / 2 / size).clip(0, 2).astype(int)
    share = area(box) / (size[0] * size[1])
    extent = "small" if share < _SMALL_SHARE else "medium" if share < _LARGE_SHARE else "large"
    return _PLACES[row][column], extent


def _orders(graph: SceneGraph) -> dict[int, list[str]]:
    """Each object's rank among those of its label, along the axis that spreads them most."""
    rows_by_label, orders = defaultdict(list), defaultdict(list)
    for row, label in enumerate(shown_labels(graph)):
        rows_by_label[label].append(row)
    centres = (graph.boxes[:, :2] + graph.boxes[:, 2:]) / 2
    for rows in rows_by_label.values():
        spreads = np.ptp(centres[rows], axis=0)
        axis = int(spreads.argmax())
        if spreads[axis] > 0:
            for rank, position in enumerate(centres[rows, axis].argsort(kind="stable"), 1):
                order = f"{_ordinal(rank)} of {len(rows)} from the {('left', 'top')[axis]}"
                orders[rows[position]].append(order)
    return orders


def _ordinal(number: int) -> str:
    suffix = "th" if 10 < number % 100 < 14 else {1: "st", 2: "nd", 3: "rd"}.get(number % 10, "th")
    return f"{number}{suffix}"
