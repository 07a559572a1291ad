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
CAUSES = ("object not detected", "object mislabelled", "wrong predicate", "ranked below K")
MIN_PROBABILITY = 1e-5  # RelDN leaves the rest out of its Open Images lists


class BoxState(IntEnum):
    """How near the predictions came to a true box."""

    UNDETECTED = 0
    MISLABELLED = 1
    DETECTED = 2


class RankedTriplets(NamedTuple):
    """D predictions in the lists that average precision is computed from.

    Attributes:
        images, predicates, scores: (D,).
        correct: (D, 2), whether each is a true positive as a relation, and as a phrase.
    """

    images: np.ndarray
    predicates: np.ndarray
    scores: np.ndarray
    correct: np.ndarray


class Tally:
    """The hits of the predictions so far. Tallies of different images add up.

    Attributes:
        first_hits: for each ranked list, the rank at which each row is first hit.
        box_states: a `BoxState` for each true box.
        wrong_predicates: for each row, whether its pair is listed, but never with its predicate.
        received, predicted: for each image, whether it came, and whether it had relations.
        triplets: each batch's lists, if the protocol needs average precision.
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
        self.wrong_predicates = np.zeros(row_count, bool)
        self.received = np.zeros(len(truth.names), bool)
        self.predicted = np.zeros(len(truth.names), bool)
        self.triplets: list[RankedTriplets] = []
        self.labels: set[str] = set()
        self.predicates: set[str] = set()
        self.counts: Counter[str] = Counter()

    @property
    def task(self) -> str:
        """As stated, or else judged by how closely the predicted objects repeat the true ones."""
        if self.stated_task:
            return self.stated_task
        # 90% is enough, since models clip and round the boxes that they are given.
        if self.counts["given boxes"] <= 0.9 * self.counts["boxes"]:
            return "sgdet"
        same_labels = self.counts["given labels"] >= 0.99 * self.counts["given boxes"]
        return "predcls" if same_labels else "sgcls"

    def hits(self, rule: str, ks: Sequence[int]) -> np.ndarray:
        """(rows, K), whether each row is hit by the first k predictions."""
        ranks = self.first_hits[rule]
        if self.triplets:  # under Open Images, a hit below MIN_PROBABILITY does not count
            lengths = np.bincount(self._probable_triplets.images, minlength=len(self.received))
            ranks = np.where(ranks < lengths[self._row_images], ranks, NEVER)
        return ranks[:, None] < np.array(ks)

    def causes(self, truth: Truth) -> np.ndarray:
        """For each row, the first of `CAUSES` that applies if it is missed."""
        rows = truth.columns
        states = np.minimum(self.box_states[rows.subjects], self.box_states[rows.objects])
        faults = states == BoxState.UNDETECTED, states == BoxState.MISLABELLED
        # A pair that is not listed at all fell below the model's own cut.
        return np.select([*faults, self.wrong_predicates], [0, 1, 2], default=3)

    @cached_property
    def precision_curves(self) -> list[RankedTriplets]:
        """Each predicate's triplets by falling score. Read it only once all predictions are in."""
        if not self.triplets:
            return []
        triplets = self._probable_triplets
        order = np.argsort(sort_key(-triplets.scores, triplets.images))
        return [
            RankedTriplets(*(column[order[rows]] for column in triplets))
            for rows in groups(triplets.predicates[order]).values()
        ]

    @cached_property
    def _probable_triplets(self) -> RankedTriplets:
        """Those above `MIN_PROBABILITY`, be the scores probabilities, logits or logarithms."""
        triplets = RankedTriplets(*map(np.concatenate, zip(*self.triplets, strict=True)))
        scores = triplets.scores
        # So near 0, a probability's logit and its logarithm agree to five decimals.
        logit = np.log(MIN_PROBABILITY / (1 - MIN_PROBABILITY))
        kept = scores > (MIN_PROBABILITY if ((scores >= 0) & (scores <= 1)).all() else logit)
        if 2 * kept.sum() < len(kept):  # scores of another kind, which only rank
            return triplets
        return RankedTriplets(*(column[kept] for column in triplets))

    def merge(self, other: "Tally") -> None:
        """Add the tally of other images."""
        for rule, ranks in self.first_hits.items():
            np.minimum(ranks, other.first_hits[rule], out=ranks)
        np.maximum(self.box_states, other.box_states, out=self.box_states)
        self.wrong_predicates |= other.wrong_predicates
        self.received |= other.received
        self.predicted |= other.predicted
        self.has_several_predicates |= other.has_several_predicates
        self.triplets += other.triplets
        self.labels |= other.labels
        self.predicates |= other.predicates
        self.counts += other.counts
