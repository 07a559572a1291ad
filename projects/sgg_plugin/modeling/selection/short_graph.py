"""The default model's selection, with rules for English predicates.

benchmarks/studies/short_graph.py measures the thresholds.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...graph import SceneGraph
from ...graph.boxes import area, intersection, iou
from ...layers.ranking import TripletRanker
from .predicate_kinds import Kind, kind_of
from .selector import TripletSelector

TOP_K = 8
MIN_SCORE = 0.2
FEW, MIN_FILLER_SCORE = 3, 0.05
CANDIDATES, CANDIDATES_PER_PAIR = 1000, 4

_SAME_LABEL_IOU, _SAME_LABEL_COVER, _ANY_LABEL_IOU = 0.6, 0.9, 0.85
_ACTION_SHARE = 0.3
_TOUCHING_GAP = 0.1  # of the subject's sides
_SMALL_SHARE = 0.1  # of the largest box's area


@dataclass
class EnglishSelector(TripletSelector):
    """Prefers actions to general words, and drops repeats and contradictions.

    Attributes:
        min_score: at its default, less sure spatial relations fill up a sparse graph.
        detector_names, min_detector_score: the detector's own classes need this higher score.
    """

    min_score: float = MIN_SCORE
    detector_names: Sequence[str] = ()
    min_detector_score: float = 0.9

    def candidates(self, ranker: TripletRanker) -> TripletRanker:
        return replace(
            super().candidates(ranker),
            top_k=max(CANDIDATES, CANDIDATES_PER_PAIR * self.top_k),
            predicates_per_pair=[CANDIDATES_PER_PAIR],
        )

    def __call__(
        self, ranking: SceneGraph, predicates: tuple[str, ...], annotation: SceneGraph | None = None
    ) -> SceneGraph:
        graph = self.confident_objects(ranking, annotation)
        if annotation is None:
            names = [label.casefold() for label in graph.labels]
            lowest_scores = np.isin(names, self.detector_names) * self.min_detector_score
            graph = graph.select_objects(distinct_objects(graph, lowest_scores))
        min_score = None if self.min_score == MIN_SCORE else self.min_score
        graph = main_relations(graph, predicates, self.top_k, min_score)
        return graph if annotation else graph.select_objects(main_objects(graph, self.top_k))


def distinct_objects(graph: SceneGraph, lowest_scores: np.ndarray | float) -> np.ndarray:
    """The rows of the confident objects that repeat no better one."""
    assert graph.object_scores is not None
    rows = np.flatnonzero(graph.object_scores >= lowest_scores)
    rows = rows[np.argsort(-graph.object_scores[rows], kind="stable")]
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
    return np.sort(rows[kept])


def main_relations(
    graph: SceneGraph, predicates: Sequence[str], top_k: int = TOP_K, min_score: float | None = None
) -> SceneGraph:
    """Confident triplets, one for a pair, and none that repeats or contradicts another.

    Args:
        graph: a ranking with scores, and with several predicates for a pair.
        predicates: all that the model could choose from.
        min_score: None is `MIN_SCORE`, with less sure spatial relations to fill a graph up to
            `FEW`. "cat next to laptop" scores low because few annotators bother to write it.
    """
    scores = _scores(graph, predicates)
    is_sure = scores >= (min_score or MIN_SCORE)
    is_spatial = np.array([kind_of(name).is_spatial for name in graph.predicates], bool)
    rows = np.flatnonzero(is_sure | (is_spatial & (scores >= (min_score or MIN_FILLER_SCORE))))
    # Where there are too many, those about large things go before those in the background.
    areas = area(graph.boxes)
    sizes = (areas / (_SMALL_SHARE * areas.max(initial=1))).clip(max=1) ** 0.25
    priorities = scores[rows] * sizes[graph.pairs[rows]].prod(axis=1)
    accepted = _Accepted(graph.labels, max_alike=max(FEW, top_k // 3))
    kept: list[int] = []
    for row in rows[np.lexsort([-priorities, ~is_sure[rows]])]:
        if len(kept) >= (top_k if is_sure[row] else min(top_k, FEW)):
            break
        subject, object_ = graph.pairs[row].tolist()
        if accepted.add(subject, graph.predicates[row], object_, is_filler=not is_sure[row]):
            kept.append(row)
    kept.sort(key=lambda row: -scores[row])
    return replace(graph, relation_scores=scores).select_relations(kept)


def main_objects(graph: SceneGraph, count: int) -> list[int]:
    """The rows in a relation, and the largest others up to `count`, from left to right."""
    related = set(graph.pairs.ravel().tolist())
    others = [row for row in np.argsort(-area(graph.boxes)).tolist() if row not in related]
    rows = [*related, *others[: max(count - len(related), 0)]]
    return sorted(rows, key=lambda row: graph.boxes[row, [0, 2]].sum())


def _scores(graph: SceneGraph, predicates: Sequence[str]) -> np.ndarray:
    """The model's scores, moved towards the predicates that say most."""
    assert graph.relation_scores is not None and graph.object_scores is not None
    # The boxes have passed their own threshold, so they now count by their geometric mean.
    box_scores = graph.object_scores[graph.pairs].prod(axis=1)
    scores = graph.relation_scores / np.sqrt(box_scores.clip(min=1e-12))
    kinds = list(map(kind_of, graph.predicates))
    scores = _with_converses(graph, scores) * _can_hold(graph, kinds, scores)
    worths = np.array([kind.worth for kind in kinds])
    worths = worths / (max(kind_of(name).worth for name in predicates) or 1)
    is_general = np.array([kind.is_general for kind in kinds], bool)
    is_action = np.array([kind.is_action for kind in kinds], bool)
    pair = graph.pairs @ [len(graph.labels), 1]

    # Annotators often write "on" for "riding", so a likely action takes over the general word.
    action = _best_of(pair, scores * is_action)
    is_taken_over = is_general & (action >= _ACTION_SHARE * scores)
    inherited = _best_of(pair, scores * worths * is_taken_over) * (is_action & (scores == action))
    return np.maximum(scores * worths * ~is_taken_over, inherited)


def _best_of(groups: np.ndarray, values: np.ndarray) -> np.ndarray:
    """For each row, the largest value in its group."""
    _, group = np.unique(groups, return_inverse=True)
    best = np.zeros(len(values))
    np.maximum.at(best, group, values)
    return best[group]


def _can_hold(graph: SceneGraph, kinds: list[Kind], scores: np.ndarray) -> np.ndarray:
    """Holding and resting need contact, and a thing belongs to its likeliest owner alone."""
    subjects, objects = graph.boxes[graph.pairs.T]
    slack = _TOUCHING_GAP * (subjects[:, 2:] - subjects[:, :2])
    touches = intersection(subjects + np.hstack([-slack, slack]), objects) > 0
    owns = np.array([kind.owns_object for kind in kinds], bool)
    rests = np.array([kind.rests_on_object for kind in kinds], bool)
    claim = _best_of(graph.pairs @ [len(graph.labels), 1], scores * owns * touches)
    is_outbid = owns & (claim < _best_of(graph.pairs[:, 1], claim))
    return (touches | ~(owns | rests)) & ~is_outbid


def _with_converses(graph: SceneGraph, scores: np.ndarray) -> np.ndarray:
    """Annotators write "A behind B" or "B in front of A", so the likelier gets both scores."""
    triplets = list(zip(*graph.pairs.T.tolist(), graph.predicates, strict=True))
    by_triplet = dict(zip(triplets, scores.tolist(), strict=True))
    converses = np.array(
        [by_triplet.get((last, first, kind_of(name).converse), 0) for first, last, name in triplets]
    )
    return (scores + converses * (scores >= converses)).clip(max=1)


class _Accepted:
    """What the triplets so far rule out."""

    def __init__(self, labels: list[str], max_alike: int) -> None:
        self._labels, self._max_alike = labels, max_alike
        self._offered: set[frozenset[int]] = set()
        self._claims: set[tuple] = set()
        self._related: set[int] = set()
        self._wordings: Counter[tuple] = Counter()
        self._orders: dict[int, set[tuple[int, int]]] = defaultdict(set)

    def add(self, subject: int, predicate: str, object_: int, is_filler: bool) -> bool:
        """Accept a pair's first triplet, if it adds something and contradicts nothing."""
        if (pair := frozenset([subject, object_])) in self._offered:
            return False
        self._offered.add(pair)
        kind, labels = kind_of(predicate), (self._labels[subject], self._labels[object_])
        wording = (predicate, *labels) if kind.worth == 1 else (predicate,)
        claims: set[tuple] = {("partner", subject, predicate, labels[1])}
        if kind.is_gaze:
            claims.add(("gaze of", subject))
        if kind.owns_object:
            claims.add(("owner of", object_))
        if kind.rests_on_object:
            claims.add(("support of", subject))
            if is_filler and labels[0] == labels[1]:  # "person on person"
                return False
        is_idle = is_filler or (kind.is_vague and self._wordings.total() >= FEW)
        if (
            claims & self._claims
            or self._wordings[wording] == self._max_alike
            or (is_idle and pair <= self._related)
            or not self._put_in_order(subject, kind, object_)
        ):
            return False
        self._claims |= claims
        self._related |= pair
        self._wordings[wording] += 1
        return True

    def _put_in_order(self, subject: int, kind: Kind, object_: int) -> bool:
        """False if that would close a circle, such as A above B above C above A."""
        if kind.direction is None:
            return True
        order = self._orders[kind.direction]
        first, last = (object_, subject) if kind.is_reversed else (subject, object_)
        if (last, first) in order:
            return False
        before = {first} | {start for start, end in order if end == first}
        after = {last} | {end for start, end in order if start == last}
        order.update((start, end) for start in before for end in after)
        return True
