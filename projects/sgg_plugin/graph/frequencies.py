"""How often each predicate joins each two classes."""

from collections.abc import Iterable

import numpy as np

from .boxes import intersection
from .scene_graph import SceneGraph
from .vocabulary import Vocabulary


def count_triplets(
    graphs: Iterable[SceneGraph], vocabulary: Vocabulary, overlapping_only: bool = False
) -> np.ndarray:
    """The frequency prior's counts, as rows of (subject class, object class, label, count).

    Label 1 + k counts triplets with predicate k. Label 0 counts ordered pairs among the boxes
    that take part in relations, whether related or not, as RelDN does.

    Args:
        overlapping_only: count only overlapping pairs under 0, if the image has any.
    """
    shape = (len(vocabulary.objects), len(vocabulary.objects), 1 + len(vocabulary.predicates))
    keys = [np.empty(0, np.int64)]
    for graph in graphs:
        if graph.predicates:
            labels = np.array([vocabulary.object_ids[label] for label in graph.labels])
            predicates = [1 + vocabulary.predicate_ids[name] for name in graph.predicates]
            background = _background_pairs(graph, overlapping_only)
            keys.append(np.ravel_multi_index((*labels[graph.pairs].T, predicates), shape))
            keys.append(np.ravel_multi_index((*labels[background].T, 0), shape))
    cells, counts = np.unique(np.concatenate(keys), return_counts=True)
    return np.column_stack([*np.unravel_index(cells, shape), counts])


def _background_pairs(graph: SceneGraph, overlapping_only: bool) -> np.ndarray:
    related = np.unique(graph.pairs)
    counted = ~np.eye(len(related), dtype=bool)
    if overlapping_only:
        boxes = graph.boxes[related]
        overlapping = counted & (intersection(boxes[:, None], boxes) > 0)
        counted = overlapping if overlapping.any() else counted
    return related[np.argwhere(counted)]
