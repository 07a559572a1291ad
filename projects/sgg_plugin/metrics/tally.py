"""All that is kept of the predictions: a few numbers for each true box and relation."""

from collections import Counter
from collections.abc import Iterable, Sequence
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..errors import SggError
from .arrays import groups, sort_key
from .matching import NEVER
from .truth import Truth

TASKS = ("predcls", "sgcls", "sgdet")
MIN_PROBABILITY = 1e-5  # RelDN leaves the rest out of its Open Images lists


class BoxState(IntEnum):
    UNDETECTED = 0
    MISLABELLED = 1
    FOUND = 2


class PairState(IntEnum):
    UNLISTED = 0
    WRONG_PREDICATE = 1
    RIGHT_PREDICATE = 2


class Detections(NamedTuple):
    """D listed predictions, for average precision.

    Attributes:
        images, predicates, scores: (D,).
        correct: (D, M), whether each is a true positive under each of M kinds of matching.
    """

    images: np.ndarray
    predicates: np.ndarray
    scores: np.ndarray
    correct: np.ndarray


class PrecisionCurve(NamedTuple):
    """The D detections of one predicate, by falling score.

    Attributes:
        images, correct: as in `Detections`.
        ends: (D,), the last detection with the same score. Precision is read there, so that the
            order within a tie does not matter.
    """

    images: np.ndarray
    correct: np.ndarray
    ends: np.ndarray


class Tally:
    """What the predictions seen so far have achieved. Tallies of different images add up.

    Attributes:
        first_hits: for each ranked list, the rank at which each row is first hit.
        box_states, pair_states: how far the predictions got with each true box and row.
        seen, predicted: for each image, whether it came, and whether it had relations.
        has_several_predicates: whether any predicted pair of boxes has more than one.
        counts: of predicted "boxes", "inverted boxes", those that are a true box ("given boxes"),
            those that also have its label ("given labels"), "unscored", "unknown" and "scaled
            images", and "misrecorded sizes".
    """

    def __init__(self, truth: Truth, rules: Iterable[str], task: str | None) -> None:
        if task not in (None, *TASKS):
            raise SggError(f"there is no task {task!r}; choose from {', '.join(TASKS)}")
        row_count = len(truth.columns.images)
        self.stated_task = task
        self.has_several_predicates = False
        self._row_images = truth.columns.images
        self.first_hits = {rule: np.full(row_count, NEVER, np.int32) for rule in rules}
        self.box_states = np.zeros(len(truth.columns.boxes), np.int8)
        self.pair_states = np.zeros(row_count, np.int8)
        self.seen = np.zeros(len(truth.names), bool)
        self.predicted = np.zeros(len(truth.names), bool)
        self.detections: list[Detections] = []
        self.labels: set[str] = set()
        self.predicates: set[str] = set()
        self.counts: Counter[str] = Counter()

    @property
    def task(self) -> str:
        """As stated, or else judged by how closely the predicted objects repeat the true ones."""
        if self.stated_task:
            return self.stated_task
        # Not all, as models clip and round the boxes that they are given.
        if self.counts["given boxes"] <= 0.9 * self.counts["boxes"]:
            return "sgdet"
        same_labels = self.counts["given labels"] >= 0.99 * self.counts["given boxes"]
        return "predcls" if same_labels else "sgcls"

    def hits(self, rule: str, ks: Sequence[int]) -> np.ndarray:
        """(rows, K), whether each row is hit by the first k predictions."""
        ranks = self.first_hits[rule]
        if self.detections:  # they are the lists, whose improbable ends do not count
            lengths = np.bincount(self._probable_detections.images, minlength=len(self.seen))
            ranks = np.where(ranks < lengths[self._row_images], ranks, NEVER)
        return ranks[:, None] < np.array(ks)

    @cached_property
    def precision_curves(self) -> list[PrecisionCurve]:
        """One for each predicate. Read this only once all predictions are in."""
        if not self.detections:
            return []
        images, predicates, scores, correct = self._probable_detections
        curves = []
        for rows in groups(predicates).values():
            rows = rows[np.argsort(sort_key(-scores[rows], images[rows]))]
            ends = np.searchsorted(-scores[rows], -scores[rows], "right") - 1
            curves.append(PrecisionCurve(images[rows], correct[rows], ends))
        return curves

    @cached_property
    def _probable_detections(self) -> Detections:
        """Those above `MIN_PROBABILITY`, be the scores probabilities, logits or logarithms."""
        detections = Detections(*map(np.concatenate, zip(*self.detections, strict=True)))
        scores = detections.scores
        # So near 0, a probability's logit and its logarithm agree to five decimals.
        logit = np.log(MIN_PROBABILITY / (1 - MIN_PROBABILITY))
        kept = scores > (MIN_PROBABILITY if ((scores >= 0) & (scores <= 1)).all() else logit)
        if 2 * kept.sum() < len(kept):  # scores of another kind, which only rank
            return detections
        return Detections(*(column[kept] for column in detections))

    def merge(self, other: "Tally") -> None:
        for rule, ranks in self.first_hits.items():
            np.minimum(ranks, other.first_hits[rule], out=ranks)
        np.maximum(self.box_states, other.box_states, out=self.box_states)
        np.maximum(self.pair_states, other.pair_states, out=self.pair_states)
        self.seen |= other.seen
        self.predicted |= other.predicted
        self.has_several_predicates |= other.has_several_predicates
        self.detections += other.detections
        self.labels |= other.labels
        self.predicates |= other.predicates
        self.counts += other.counts
