"""How objects are named and coloured, the same in every view of a graph."""

from collections import Counter
from zlib import crc32

import numpy as np

from ..graph import SceneGraph
from ..graph.tracks import TRACK_NUMBER, track_column
from ..terminal import printable
from .style import NOTE_COLOUR, TEXT_COLOUR

# Light enough to carry black text, and far apart in hue from one to the next.
PALETTE = (
    *("#ffd23f", "#4cc9f0", "#ff7b9c", "#7ae582", "#c59bff", "#ff9f45"),
    *("#5eead4", "#f9a8f2", "#c5e63c", "#93b4ff", "#ff8a70", "#e0c9a6"),
)


def colour_numbers(graph: SceneGraph) -> list[int]:
    """What decides each object's colour: its track, or else its row."""
    return [
        row if key is None else crc32(key.encode()) if isinstance(key, str) else abs(key - 1)
        for row, key in enumerate(track_column(graph))
    ]


def colours(graph: SceneGraph) -> list[str]:
    """The colour of each object."""
    return [PALETTE[number % len(PALETTE)] for number in colour_numbers(graph)]


def shortened(text: str, length: int) -> str:
    """The text cut in the middle, which keeps an instance's number."""
    if len(text) <= length:
        return text
    tail = length // 3
    return f"{text[: length - tail - 1]}…{text[-tail:]}"


def shown_labels(graph: SceneGraph) -> list[str]:
    """The labels as every view shows them. A box without one is an "object"."""
    return [printable(label) or "object" for label in graph.labels]


def instance_names(graph: SceneGraph) -> list[str]:
    """The labels, numbered where there are several of a kind: "person 1", "person 2", "horse".

    A tracked object always has its track's number, or failing that its id, since another of its
    kind may come later.
    """
    labels = shown_labels(graph)
    totals, numbers = Counter(labels), Counter[str]()
    ids = track_column(graph)
    has_tracks, names = ids.count(None) < len(ids), []
    for label, track_id, number in zip(labels, ids, track_column(graph, TRACK_NUMBER), strict=True):
        if track_id is not None:
            names.append(f"{label} {printable(str(track_id if number is None else number))}")
        elif has_tracks:  # a number could be taken for a track's
            names.append(label)
        else:
            numbers[label] += 1
            names.append(f"{label} {numbers[label]}" if totals[label] > 1 else label)
    return names


def best_first(graph: SceneGraph) -> SceneGraph:
    """The graph with its relations in order of score, if they have any."""
    if graph.relation_scores is None:
        return graph
    return graph.select_relations(np.argsort(-graph.relation_scores, kind="stable"))


def title(graph: SceneGraph) -> str:
    """The image's name, with its frame and time if it is a video's."""
    frame = "" if graph.frame is None else f", frame {graph.frame}"
    time = "" if graph.frame_seconds is None else f", at {graph.frame_seconds:.2f} s"
    return printable(graph.file_name) + frame + time


def empty_message(graph: SceneGraph) -> str:
    """What to say of a graph without relations."""
    return "no relations found" if graph.labels else "no objects found"


def describe(graph: SceneGraph) -> str:
    """The graph as text: its file, a line for each triplet, and the objects that are in none."""
    graph, names = best_first(graph), instance_names(graph)
    lines = []
    for row, (subject, object_) in enumerate(graph.pairs.tolist()):
        score = "" if graph.relation_scores is None else f"{graph.relation_scores[row]:.2f}  "
        predicate = printable(graph.predicates[row])
        lines.append(f"{score}{names[subject]} - {predicate} - {names[object_]}")
    lines = lines or [empty_message(graph)]
    if alone := [names[row] for row in np.setdiff1d(range(len(names)), graph.pairs)]:
        lines.append(f"{'also' if graph.predicates else 'objects'}: {', '.join(alone)}")
    return "\n  ".join([title(graph), *lines])


def triplet_cells(
    graph: SceneGraph, row: int, names: list[str], fills: list[str]
) -> list[tuple[str, str, str | None]]:
    """A triplet's line in the panel, as cells of (text, its colour, its background or None)."""
    subject, object_ = graph.pairs[row]
    cells = [
        (names[subject], "black", fills[subject]),
        (graph.predicates[row], TEXT_COLOUR, None),
        (names[object_], "black", fills[object_]),
    ]
    if graph.relation_scores is not None:
        cells.insert(0, (f"{graph.relation_scores[row]:.2f}", NOTE_COLOUR, None))
    return cells
