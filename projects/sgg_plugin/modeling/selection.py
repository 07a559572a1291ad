"""Selection by thresholds and a count. It changes no score."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from ..graph import SceneGraph
from ..graph.phrases import plain_form
from ..layers.ranking import TripletRanker

_CANDIDATES_PER_TRIPLET = 20


@dataclass
class TripletSelector:
    """Keeps the confident objects, and the best triplets among them.

    Attributes:
        top_k: the most triplets an image.
        min_score: the lowest triplet score.
        min_object_score: the lowest score of a detection.
        min_given_score: the lowest score of a user's box, or of the name that the model gave it.
    """

    top_k: int = 8
    min_score: float = 0.1
    min_object_score: float = 0.3
    min_given_score: float = 0.3

    def with_limits(self, top_k: int, min_score: float | None) -> Self:
        """A copy with the user's limits. None keeps the lowest score."""
        return replace(self, top_k=top_k, min_score=min_score or self.min_score)

    def candidates(self, ranker: TripletRanker) -> TripletRanker:
        """The ranker whose triplets `__call__` chooses from."""
        lowest = min(self.min_object_score, self.min_given_score)
        return replace(ranker, top_k=self.top_k, predicates_per_pair=[1], min_box_score=lowest)

    def __call__(self, ranking: SceneGraph, annotation: SceneGraph | None = None) -> SceneGraph:
        """The short graph.

        Args:
            ranking: the model's boxes and the `candidates`' triplets, with scores.
            annotation: the user's boxes, if `ranking` has those in place of detections.
        """
        graph = self.confident_objects(ranking, annotation)
        assert graph.relation_scores is not None
        return graph.select_relations(graph.relation_scores >= self.min_score)

    def confident_objects(self, ranking: SceneGraph, annotation: SceneGraph | None) -> SceneGraph:
        """A user's box goes only for a low score of its own. An unsure name is taken off it."""
        assert ranking.object_scores is not None
        if annotation is None:
            return ranking.select_objects(ranking.object_scores >= self.min_object_score)
        is_confident = ranking.object_scores >= self.min_given_score
        graph = replace(ranking, labels=np.where(is_confident, ranking.labels, "").tolist())
        graph = graph.select_relations(is_confident[graph.pairs].all(axis=1))
        if annotation.object_scores is None:
            return graph
        return graph.select_objects(annotation.object_scores >= self.min_given_score)


@dataclass
class SpecificSelector(TripletSelector):
    """Keeps one triplet for two objects, where a model finds several predicates true at once.

    Attributes:
        min_best_score: where no triplet has `min_score`, the best is kept if it has this much.
        generality: for a predicate that says little, the share of its score that a more specific
            one needs to take its place. A rider is also "on" the horse.
    """

    min_best_score: float = 1.0
    generality: Mapping[str, float] = field(default_factory=dict)

    def with_limits(self, top_k: int, min_score: float | None) -> Self:
        selector = super().with_limits(top_k, min_score)
        return replace(selector, min_best_score=min_score or self.min_best_score)

    def candidates(self, ranker: TripletRanker) -> TripletRanker:
        top_k = _CANDIDATES_PER_TRIPLET * self.top_k
        return replace(super().candidates(ranker), top_k=top_k, predicates_per_pair=[None])

    def __call__(self, ranking: SceneGraph, annotation: SceneGraph | None = None) -> SceneGraph:
        graph = super().__call__(ranking, annotation)
        if not graph.predicates and ranking.predicates:
            return self._best_guess(ranking, annotation)
        assert graph.relation_scores is not None
        generality = {plain_form(name): share for name, share in self.generality.items()}
        shares = [generality.get(plain_form(predicate), 1.0) for predicate in graph.predicates]
        order = np.argsort(-np.multiply(graph.relation_scores, shares), kind="stable")
        _, firsts = np.unique(np.sort(graph.pairs[order], axis=1), axis=0, return_index=True)
        return graph.select_relations(np.sort(order[np.sort(firsts)[: self.top_k]]))

    def _best_guess(self, ranking: SceneGraph, annotation: SceneGraph | None) -> SceneGraph:
        """The confident objects, with the first triplet and its two if it has `min_best_score`."""
        assert ranking.relation_scores is not None and ranking.object_scores is not None
        count = int(ranking.relation_scores[0] >= self.min_best_score)
        graph = ranking.select_relations(np.arange(count))
        if annotation is not None:
            return self.confident_objects(graph, annotation)
        is_kept = ranking.object_scores >= self.min_object_score
        is_kept[graph.pairs] = True
        return graph.select_objects(is_kept)
