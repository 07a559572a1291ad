"""The graphs of many images as flat arrays."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from ..errors import SggError
from ..graph import SceneGraph, Vocabulary
from .arrays import earlier_equals, place_in_run, sort_key


@dataclass(frozen=True)
class PackedGraphs:
    """N boxes and R relations. Nothing computed from them depends on the order in the graphs.

    Attributes:
        boxes, labels, box_images: (N, 4), (N,), (N,), sorted by image, label and coordinates.
        originals: (N,), for each box the first one with the same image, label and coordinates.
        subjects, objects: (R,) rows of `boxes`.
        predicates, scores, images: (R,). A relation without a score has 1.
        box_sources, sources: (N,) and (R,), each box's and relation's row in its own graph.
    """

    boxes: np.ndarray
    labels: np.ndarray
    box_images: np.ndarray
    originals: np.ndarray
    subjects: np.ndarray
    objects: np.ndarray
    predicates: np.ndarray
    scores: np.ndarray
    images: np.ndarray
    box_sources: np.ndarray
    sources: np.ndarray

    @classmethod
    def pack(
        cls, graphs: Sequence[SceneGraph], images: Sequence[int], vocabulary: Vocabulary
    ) -> "PackedGraphs":
        """Join one or more graphs. `images` gives each one's number."""
        box_counts = np.array([len(graph.labels) for graph in graphs])
        relation_counts = np.array([len(graph.predicates) for graph in graphs])
        owners = np.repeat(np.arange(len(graphs)), relation_counts)
        box_owners = np.repeat(np.arange(len(graphs)), box_counts)
        boxes = np.concatenate([graph.boxes.reshape(-1, 4) for graph in graphs], dtype=float)
        pairs = np.concatenate([graph.pairs.reshape(-1, 2) for graph in graphs]).astype(np.int64)
        scores = np.concatenate([_relation_scores(graph) for graph in graphs], dtype=float)
        if not len(pairs) == len(scores) == len(owners) or len(boxes) != len(box_owners):
            raise SggError("a graph's arrays and lists of names differ in length")

        outside = (pairs < 0) | (pairs >= box_counts[owners, None])
        _refuse(graphs, owners, outside, "a relation's index is out of range")
        _refuse(graphs, owners, ~np.isfinite(scores), "a relation's score is not finite")
        _refuse(graphs, box_owners, ~np.isfinite(boxes), "a box is not finite")

        labels = _ids([graph.labels for graph in graphs], vocabulary.object_ids)
        box_images = np.asarray(images)[box_owners]
        key = sort_key(box_images, labels, *boxes.T)
        order = np.argsort(key)
        new_rows = np.empty_like(order)
        new_rows[order] = np.arange(len(order))
        first_boxes = np.cumsum(box_counts) - box_counts
        offsets = first_boxes[owners]
        return cls(
            boxes=boxes[order],
            labels=labels[order],
            box_images=box_images[order],
            originals=np.searchsorted(key[order], key[order]),
            subjects=new_rows[pairs[:, 0] + offsets],
            objects=new_rows[pairs[:, 1] + offsets],
            predicates=_ids([graph.predicates for graph in graphs], vocabulary.predicate_ids),
            scores=scores,
            images=np.asarray(images)[owners],
            box_sources=order - first_boxes[box_owners[order]],
            sources=place_in_run(owners).astype(np.int32),
        )

    def select(self, rows: np.ndarray) -> "PackedGraphs":
        """These relations only, in this order."""
        names = ("subjects", "objects", "predicates", "scores", "images", "sources")
        return replace(self, **{name: getattr(self, name)[rows] for name in names})

    def ranked(self) -> "PackedGraphs":
        """Each image's relations by falling score; ties go by predicate, subject and object."""
        pair = self.originals[self.subjects], self.originals[self.objects]
        return self.select(np.argsort(sort_key(self.images, -self.scores, self.predicates, *pair)))

    def with_copies_merged(self) -> "PackedGraphs":
        """Relations on a copy of a box move to its original."""
        return replace(
            self, subjects=self.originals[self.subjects], objects=self.originals[self.objects]
        )

    def without_repeats(self) -> "PackedGraphs":
        """Only the first of each (subject, predicate, object)."""
        repeats = earlier_equals(sort_key(self.subjects, self.objects, self.predicates))
        return self.select(np.flatnonzero(repeats == 0))

    def translated(self, source: Vocabulary, target: Vocabulary) -> "PackedGraphs":
        """With the ids of `target`. Names that it lacks get the id after its last."""
        labels = _new_ids(source.objects, target.object_ids)[self.labels]
        predicates = _new_ids(source.predicates, target.predicate_ids)[self.predicates]
        return replace(self, labels=labels, predicates=predicates)

    def pair_boxes(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The subjects' and the objects' boxes of R relations, each (R, 4)."""
        return self.boxes[self.subjects[rows]], self.boxes[self.objects[rows]]

    def class_pairs(self, class_count: int) -> np.ndarray:
        """(R,), a number for each (image, subject's label, object's label), in that order."""
        base = class_count + 1
        return (self.images * base + self.labels[self.subjects]) * base + self.labels[self.objects]


def _relation_scores(graph: SceneGraph) -> np.ndarray:
    scores = graph.relation_scores
    return np.ones(len(graph.predicates)) if scores is None else scores


def _ids(names: list[list[str]], ids: dict[str, int]) -> np.ndarray:
    return np.fromiter(map(ids.__getitem__, chain.from_iterable(names)), np.int64)


def _new_ids(names: Sequence[str], ids: dict[str, int]) -> np.ndarray:
    return np.array([ids.get(name, len(ids)) for name in names], np.int64)


def _refuse(
    graphs: Sequence[SceneGraph], owners: np.ndarray, faults: np.ndarray, problem: str
) -> None:
    if faults.any():
        raise SggError(f"{graphs[owners[np.argwhere(faults)[0, 0]]].file_name}: {problem}")
