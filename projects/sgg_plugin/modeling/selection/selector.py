"""Selection by thresholds and a count. It changes no score."""

from dataclasses import dataclass, replace

import numpy as np

from ...graph import SceneGraph
from ...layers.ranking import TripletRanker


@dataclass
class TripletSelector:
    """Keeps the confident objects, and the best triplets among them.

    Attributes:
        top_k: the most triplets an image.
        min_score: the lowest triplet score.
        min_object_score: the lowest score of a box, or of the name that the model gave it.
    """

    top_k: int = 8
    min_score: float = 0.1
    min_object_score: float = 0.3

    def candidates(self, ranker: TripletRanker) -> TripletRanker:
        """The ranker whose triplets `__call__` chooses from."""
        return replace(
            ranker, top_k=self.top_k, predicates_per_pair=[1], min_box_score=self.min_object_score
        )

    def __call__(
        self, ranking: SceneGraph, predicates: tuple[str, ...], annotation: SceneGraph | None = None
    ) -> SceneGraph:
        """The short graph.

        Args:
            ranking: the model's boxes and the `candidates`' triplets, with scores.
            predicates: all that the model could choose from.
            annotation: the user's boxes, if `ranking` has those in place of detections.
        """
        graph = self.confident_objects(ranking, annotation)
        assert graph.relation_scores is not None
        return graph.select_relations(graph.relation_scores >= self.min_score)

    def confident_objects(self, ranking: SceneGraph, annotation: SceneGraph | None) -> SceneGraph:
        """A user's box goes only for a low score of its own. An unsure name is taken off it."""
        assert ranking.object_scores is not None
        is_confident = ranking.object_scores >= self.min_object_score
        if annotation is None:
            return ranking.select_objects(is_confident)
        graph = replace(ranking, labels=np.where(is_confident, ranking.labels, "").tolist())
        graph = graph.select_relations(is_confident[graph.pairs].all(axis=1))
        if annotation.object_scores is None:
            return graph
        return graph.select_objects(annotation.object_scores >= self.min_object_score)
