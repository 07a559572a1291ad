"""How objects are named and coloured, the same in every view of a graph."""

from collections import Counter

import numpy as np

from ..graph import SceneGraph
from ..terminal import printable

# Light enough to carry black text, and far apart in hue from one to the next.
PALETTE = (
    *("#ffd23f", "#4cc9f0", "#ff7b9c", "#7ae582", "#c59bff", "#ff9f45"),
    *("#5eead4", "#f9a8f2", "#c5e63c", "#93b4ff", "#ff8a70", "#e0c9a6"),
)


def colour(row: int) -> str:
    """The colour of a graph's object."""
    return PALETTE[row % len(PALETTE)]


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
    """The labels, numbered where there are several of a kind: "person 1", "person 2", "horse"."""
    labels = shown_labels(graph)
    totals, numbers = Counter(labels), Counter[str]()
    names = []
    for label in labels:
        numbers[label] += 1
        names.append(f"{label} {numbers[label]}" if totals[label] > 1 else label)
    return names


def best_first(graph: SceneGraph) -> SceneGraph:
    """The graph with its relations in order of score, if they have any."""
    if graph.relation_scores is None:
        return graph
    return graph.select_relations(np.argsort(-graph.relation_scores, kind="stable"))


def title(graph: SceneGraph) -> str:
    """The image's name, with its frame if it is a video's."""
    frame = "" if graph.frame is None else f", frame {graph.frame}"
    return printable(graph.file_name) + frame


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
