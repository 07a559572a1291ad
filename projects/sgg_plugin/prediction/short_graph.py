"""From a model's ranking to the few triplets that a person wants to read."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..graph import SceneGraph
from ..graph.boxes import area, intersection, iou

TOP_K = 10
MIN_SCORE = 0.15
MIN_OBJECT_SCORE = 0.7
CANDIDATES, CANDIDATES_PER_PAIR = 300, 5

_SAME_LABEL_IOU, _SAME_LABEL_COVER, _ANY_LABEL_IOU = 0.6, 0.9, 0.9

# The share of its score that a predicate keeps. Those that hold for nearly any pair lose most.
_VAGUE = 0.4
_WORTH = {
    **dict.fromkeys(["near", "next to", "by", "beside", "adjacent to", "close to"], _VAGUE),
    **dict.fromkeys(["with", "and", "at", "of", "around", "interact with"], _VAGUE),
    **dict.fromkeys(["on", "in", "has", "have", "above", "below", "over", "under"], 0.75),
    **dict.fromkeys(["behind", "in front of", "in the front of", "beneath"], 0.6),
    **dict.fromkeys(["no interaction", "no relation"], 0.0),
}
# For each direction, the predicates that put the subject first and those that put it last.
_ORDERS = [
    (
        {"above", "over", "on", "on top of", "on the top of", "ride", "sit on", "stand on"},
        {"below", "under", "beneath", "underneath"},
    ),
    ({"in front of", "in the front of"}, {"behind", "in back of"}),
    (
        {"left of", "on the left of", "to the left of"},
        {"right of", "on the right of", "to the right of"},
    ),
    ({"in", "inside", "inside of"}, {"contain"}),
]
_ONE_SUBJECT = {"wear", "wears", "wearing"}
_ONE_OBJECT = {"ride", "riding", "sit on", "sitting on", "drive"}


def short_graph(
    graph: SceneGraph,
    predicates: Sequence[str],
    top_k: int = TOP_K,
    min_score: float = MIN_SCORE,
    keep_objects: bool = False,
) -> SceneGraph:
    """Confident triplets among distinct objects, one for a pair, and none against another.

    Args:
        graph: a ranking with scores, and with several predicates for a pair.
        predicates: all that the model could choose from.
        keep_objects: leave the objects as they are, because the user gave them.
    """
    if not keep_objects:
        graph = graph.select_objects(distinct_objects(graph))
    assert graph.relation_scores is not None
    worths = np.array([_WORTH.get(_plain(name), 1.0) for name in graph.predicates])
    best_worth = max(_WORTH.get(_plain(name), 1.0) for name in predicates) or 1.0
    scores = graph.relation_scores * worths / best_worth
    accepted = _Accepted()
    kept = []
    for row in np.argsort(-scores, kind="stable"):
        if scores[row] < min_score or len(kept) == top_k:
            break
        subject, object_ = graph.pairs[row].tolist()
        if accepted.add(subject, _plain(graph.predicates[row]), object_):
            kept.append(row)
    return replace(graph, relation_scores=scores).select_relations(kept)


def distinct_objects(graph: SceneGraph) -> list[int]:
    """The rows of the confident objects that repeat no better one, from left to right."""
    assert graph.object_scores is not None
    rows = np.argsort(-graph.object_scores, kind="stable")
    rows = rows[graph.object_scores[rows] >= MIN_OBJECT_SCORE]
    boxes, labels = graph.boxes[rows], np.array(graph.labels)[rows]
    overlap, areas = iou(boxes[:, None], boxes), area(boxes)
    smaller = np.minimum(areas[:, None], areas)
    covered = intersection(boxes[:, None], boxes) > _SAME_LABEL_COVER * smaller
    # A far smaller box inside another may well be a child in front of an adult.
    alike = (overlap > _SAME_LABEL_IOU) | (covered & (overlap > _SAME_LABEL_IOU / 2))
    repeats = (overlap > _ANY_LABEL_IOU) | (alike & (labels[:, None] == labels))
    kept: list[int] = []
    for position in range(len(rows)):
        if not repeats[position, kept].any():
            kept.append(position)
    return sorted(rows[kept].tolist(), key=lambda row: graph.boxes[row, [0, 2]].sum())


def _plain(predicate: str) -> str:
    return predicate.casefold().replace("_", " ")


class _Accepted:
    """What the triplets so far rule out."""

    def __init__(self) -> None:
        self._claims: set[tuple] = set()
        self._related: set[int] = set()
        self._orders: list[set[tuple[int, int]]] = [set() for _ in _ORDERS]

    def add(self, subject: int, predicate: str, object_: int) -> bool:
        """Accept the triplet if it adds something and contradicts nothing."""
        claims: set[tuple] = {("pair", *sorted([subject, object_]))}
        if predicate in _ONE_SUBJECT:
            claims.add(("worn", object_))
        if predicate in _ONE_OBJECT:
            claims.add(("seated", subject))
        is_filler = _WORTH.get(predicate) == _VAGUE and {subject, object_} <= self._related
        if is_filler or claims & self._claims:
            return False
        for (forward, backward), order in zip(_ORDERS, self._orders, strict=True):
            if predicate in forward or predicate in backward:
                first, last = (subject, object_) if predicate in forward else (object_, subject)
                if (last, first) in order:
                    return False
                before = {first} | {start for start, end in order if end == first}
                after = {last} | {end for start, end in order if start == last}
                order.update((start, end) for start in before for end in after)
        self._claims |= claims
        self._related |= {subject, object_}
        return True
