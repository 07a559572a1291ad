"""From hits to percentages.

Each average is taken under B weightings of the images at once. One column of ones gives the
plain figure; columns of resampled counts give its bootstrap distribution by the same code.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from .arrays import run_starts
from .tally import RankedTriplets
from .truth import Truth


@dataclass(frozen=True)
class Averages:
    """Averages over one split. `hits` is always (rows, K), and `rows` a mask or sorted indices.

    Attributes:
        weights: (images, B), how often each image counts.
        pooled: whether each row counts the same, rather than each image.
    """

    truth: Truth
    weights: np.ndarray
    pooled: bool

    def recall(self, hits: np.ndarray, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        """(K, B) recall, or NaN under a weighting that has none of the rows."""
        images = self.truth.columns.images[rows]
        starts = np.flatnonzero(run_starts(images))
        counts = np.add.reduceat(hits[rows], starts, dtype=float)
        totals = np.diff(starts, append=len(images)).astype(float)
        if not self.pooled:
            counts, totals = counts / totals[:, None], np.ones(len(totals))
        weights = self.weights[images[starts]]
        with np.errstate(invalid="ignore"):
            return 100 * (counts.T @ weights) / (totals @ weights)

    def predicate_recalls(
        self, hits: np.ndarray, rows: np.ndarray | None = None
    ) -> Iterator[tuple[int, np.ndarray]]:
        """Each predicate among the rows, with its (K, B) recall."""
        for predicate, indices in self.truth.predicate_rows.items():
            chosen = indices if rows is None else indices[rows[indices]]
            if len(chosen):
                yield predicate, self.recall(hits, chosen)

    def mean_recall(self, hits: np.ndarray, rows: np.ndarray | None = None) -> np.ndarray:
        """(K, B), the mean recall over the predicates that are present."""
        return np.nanmean([recall for _, recall in self.predicate_recalls(hits, rows)], axis=0)

    def weighted_mean_precision(self, curves: list[RankedTriplets]) -> np.ndarray:
        """(2, B), for relations and phrases: each predicate's AP, weighted by its share of rows."""
        # AP divides by a predicate's rows and the weight multiplies by them, so both cancel.
        areas = np.zeros((2, self.weights.shape[1]))
        for curve in curves:
            listed = np.cumsum(self.weights[curve.images], axis=0)
            for kind, correct in enumerate(map(np.flatnonzero, curve.correct.T)):
                # Precision is read at the end of a tie, so that the order in it does not matter.
                ends = np.searchsorted(-curve.scores, -curve.scores[correct], "right") - 1
                gains = self.weights[curve.images[correct]]
                precision = np.cumsum(gains, axis=0) / np.maximum(listed[ends], 1)
                envelope = np.maximum.accumulate(precision[::-1], axis=0)[::-1]
                areas[kind] += (gains * envelope).sum(axis=0)
        return 100 * areas / (self.truth.row_counts @ self.weights)
