"""An image's best triplets, found without scoring pairs that cannot be among them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from ..structures import Relations


def all_pairs(count: int, device: torch.device | str = "cpu") -> Tensor:
    """(count * (count - 1), 2) ordered pairs, each beside its reverse."""
    unordered = torch.triu_indices(count, count, 1, device=device).T
    return torch.stack([unordered, unordered.flip(1)], dim=1).view(-1, 2)


@dataclass
class TripletRanker:
    """Ranks triplets by subject score x object score x predicate probability.

    A probability is at most 1, so the two box scores bound a pair's triplets. Pairs are scored in
    order of that bound, in chunks, until none that is left can beat the K-th best so far.

    Attributes:
        predicates_per_pair: the result holds the top K under each of these limits (None is no
            limit), so one list serves the metrics with and without the graph constraint.
        chunk_size: the most pairs scored at once, which bounds memory.
        min_box_score: boxes below it are in no triplet.
    """

    top_k: int = 100
    predicates_per_pair: Sequence[int | None] = (1, 2, 10, None)
    chunk_size: int = 1024
    min_box_score: float = 0.0

    def __call__(
        self,
        pairs: Tensor,
        box_scores: Tensor,
        probabilities: Callable[[Tensor], Tensor],
        every_pair: bool = False,
    ) -> Relations:
        """Rank one image's triplets.

        Args:
            pairs: (M, 2) rows of `box_scores`.
            probabilities: from some of the pairs (P, 2) to their predicates' (P, predicates).
            every_pair: add each other pair's best triplet, which pair accuracy needs.

        Returns:
            The triplets, best first.
        """
        if self.min_box_score:
            pairs = pairs[(box_scores >= self.min_box_score)[pairs].all(dim=1)]
        bounds, order = box_scores[pairs].prod(dim=1).sort(descending=True, stable=True)
        pairs = pairs[order]
        # Under any limit, the top K triplets come from the K pairs whose best triplet is best.
        top_pairs, top_scores = pairs[:0], None
        other_pairs = []
        done = 0
        while True:
            chunk = slice(done, done + self._next_chunk_size(done, bounds))
            scores = probabilities(pairs[chunk]) * bounds[chunk, None]
            top_pairs = torch.cat([top_pairs, pairs[chunk]])
            top_scores = scores if top_scores is None else torch.cat([top_scores, scores])
            best, predicates = top_scores.max(dim=1)
            order = best.argsort(descending=True, stable=True)
            if every_pair:
                other_pairs.append(Relations(top_pairs, predicates, best)[order[self.top_k :]])
            order = order[: self.top_k]
            top_pairs, top_scores, done = top_pairs[order], top_scores[order], chunk.stop
            if not every_pair and len(order) == self.top_k:
                bounds = bounds[: max(done, int((bounds > best[order[-1]]).sum()))]
                pairs = pairs[: len(bounds)]
            if done >= len(pairs):
                ranked = Relations.cat([self._top_triplets(top_pairs, top_scores), *other_pairs])
                assert ranked.scores is not None
                return ranked[ranked.scores.argsort(descending=True, stable=True)]

    def _next_chunk_size(self, done: int, bounds: Tensor) -> int:
        """Small at first, since early scores prune most pairs; even, to keep reverses together."""
        if len(bounds) <= self.chunk_size // 2:
            return self.chunk_size
        return min(self.chunk_size, 2 * max(self.top_k, done // 4))

    def _top_triplets(self, pairs: Tensor, top_scores: Tensor) -> Relations:
        scores, predicates = top_scores.sort(dim=1, descending=True, stable=True)
        keep = torch.zeros_like(scores, dtype=torch.bool)
        for limit in self.predicates_per_pair:
            allowed = scores[:, :limit]
            top = allowed.flatten().argsort(descending=True, stable=True)[: self.top_k]
            keep[top // allowed.shape[1], top % allowed.shape[1]] = True
        rows, ranks = keep.nonzero(as_tuple=True)
        return Relations(pairs[rows], predicates[rows, ranks], scores[rows, ranks])
