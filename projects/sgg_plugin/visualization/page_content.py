"""What the web page is told about an image: its objects, relations, hits and misses."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from PIL import Image

from ..formats.box_units import with_size
from ..graph import SceneGraph
from ..metrics.outcomes import HIT, Outcome
from ..metrics.tally import CAUSES
from ..terminal import printable
from .names import PALETTE, colour_numbers, empty_message, instance_names, shown_labels, title

Content = dict[str, Any]

_GOLDEN_ANGLE = 137.508  # hues this far apart never repeat


@dataclass
class PageEntry:
    """One image of the page. If the graph states the image's size, `photo` may be scaled down."""

    graph: SceneGraph
    photo: Image.Image | None = None
    truth: SceneGraph | None = None
    outcome: Outcome | None = None


def entry_content(entry: PageEntry) -> Content:
    """The entry as JSON values. Boxes are in percent of the image's width and height."""
    graph, outcome = entry.graph, entry.outcome or Outcome()
    truth = _truth_in_predicted_pixels(entry) if entry.truth else SceneGraph("")
    size = _size(entry, truth)
    identities, true_identities = _identities(graph, truth, outcome)
    predicted = _graph_content(graph, size, identities, dict.fromkeys(outcome.hitting, (HIT, "")))
    names = [identity["name"] for identity in true_identities]
    marks = {
        row: (verdict, _explanation(row, graph, truth, names, outcome))
        for row, verdict in outcome.verdicts.items()
    }
    return dict(
        title=title(graph),
        size=size,
        predicted=predicted,
        truth=entry.truth and _graph_content(truth, size, true_identities, marks),
    )


def _truth_in_predicted_pixels(entry: PageEntry) -> SceneGraph:
    graph, truth = entry.graph, entry.truth
    assert truth is not None
    if entry.outcome and entry.outcome.scale is not None:
        return replace(truth, boxes=truth.boxes * np.tile(entry.outcome.scale, 2))
    return truth.resized(graph.width, graph.height) if graph.width and graph.height else truth


def _size(entry: PageEntry, truth: SceneGraph) -> tuple[int, int]:
    if entry.photo and not (entry.graph.width and entry.graph.height):
        return entry.photo.size
    boxes = np.concatenate([entry.graph.boxes, truth.boxes])
    return replace(entry.graph, boxes=boxes).size_or_extent()


def _identities(
    graph: SceneGraph, truth: SceneGraph, outcome: Outcome
) -> tuple[list[Content], list[Content]]:
    """The name and colour of each predicted and each true box, shared only where they match."""
    if not truth.labels:
        return _named(graph), []
    things: dict[tuple, int] = {}  # the evaluator takes copies of a true box for one object
    true_numbers = [
        things.setdefault((label, *box), len(things))
        for label, box in zip(truth.labels, truth.boxes.tolist(), strict=True)
    ]
    labels = [label for label, *_ in things]
    numbers, copies, counts = {}, {}, Counter[int]()
    for row, true_row in outcome.true_boxes.items():
        number = numbers[row] = true_numbers[true_row]
        counts[number] += 1
        copies[row] = counts[number]
    for row, label in enumerate(graph.labels):
        if row not in numbers:
            numbers[row] = len(labels)
            labels.append(label)

    shared = _named(SceneGraph("", boxes=np.zeros((len(labels), 4)), labels=labels))
    predicted = [
        shared[numbers[row]] | (dict(copy=copies[row]) if copies.get(row, 1) > 1 else {})
        for row in range(len(graph.labels))
    ]
    return predicted, [shared[number] for number in true_numbers]


def _named(graph: SceneGraph) -> list[Content]:
    columns = zip(shown_labels(graph), instance_names(graph), colour_numbers(graph), strict=True)
    return [dict(label=label, name=name, colour=_colour(number)) for label, name, number in columns]


def _colour(number: int) -> str:
    if number < len(PALETTE):
        return PALETTE[number]
    return f"hsl({number * _GOLDEN_ANGLE % 360:.0f} 85% {70 + number % 3 * 8}%)"


def _explanation(
    row: int, graph: SceneGraph, truth: SceneGraph, true_names: list[str], outcome: Outcome
) -> str:
    """What was predicted in the place of a true relation."""
    undetected, mislabelled, wrong_predicate, _ = CAUSES
    verdict, boxes = outcome.verdicts[row], truth.pairs[row].tolist()
    if verdict == undetected:
        return ", ".join(true_names[box] for box in boxes if box in outcome.undetected)
    if verdict == mislabelled:
        labels = shown_labels(graph)
        return ", ".join(
            f"{true_names[box]} as {labels[outcome.mislabelled[box]]}"
            for box in boxes
            if box in outcome.mislabelled
        )
    if verdict == wrong_predicate:
        return printable(graph.predicates[outcome.on_pair[row]])
    if row in outcome.ranks:
        return f"rank {outcome.ranks[row] + 1}"
    return "its prediction hit another relation" if row in outcome.on_pair else "pair not listed"


def _graph_content(
    graph: SceneGraph,
    size: tuple[int, int],
    identities: list[Content],
    marks: dict[int, tuple[str, str]],
) -> Content:
    """A relation is [subject, predicate, object, score], then its verdict and reason if marked."""
    boxes = (100 * with_size(graph, size).boxes / np.tile(size, 2)).round(2).tolist()
    object_scores = _shown_scores(graph.object_scores, len(boxes))
    scores = _shown_scores(graph.relation_scores, len(graph.predicates))
    relations = [
        (subject, printable(graph.predicates[row]), object_, scores[row], *marks.get(row, ()))
        for row, (subject, object_) in enumerate(graph.pairs.tolist())
    ]
    if graph.relation_scores is not None:
        relations = [relations[row] for row in np.argsort(-graph.relation_scores, kind="stable")]
    return dict(
        objects=[
            identity | dict(box=box, score=score)
            for identity, box, score in zip(identities, boxes, object_scores, strict=True)
        ],
        relations=relations,
        emptyMessage=empty_message(graph),
    )


def _shown_scores(scores: np.ndarray | None, count: int) -> list[float | None]:
    """Rounded as they are printed, so that the score filter agrees with what the reader sees."""
    return [None] * count if scores is None else [round(score, 2) for score in scores.tolist()]
