"""One image's objects and relations."""

from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import ArrayLike


@dataclass(slots=True, eq=False)
class SceneGraph:
    """The annotations or predictions of one image, with N objects and R relations.

    Attributes:
        width, height: in pixels, or None where the annotations do not say.
        boxes: (N, 4) floats, continuous [x1, y1, x2, y2] in the original image's pixels.
        labels: N names.
        pairs: (R, 2) integers, the subject's and the object's row in `boxes`.
        predicates: R names. A pair may appear several times.
        object_scores, relation_scores: (N,) and (R,), or None in annotations. A relation's
            score is the final one for its triplet.
        is_crowd: (N,) booleans for boxes around a whole group, or None if there are none.
        caption_boxes, captions: (M, 4) regions and their M descriptions.
        image_id: the id that the source gave the image.
        frame: the frame's number, if `file_name` is a video.
        object_features, relation_features: (N, D) and (R, E), in predictions that ask for them.
    """

    file_name: str
    width: int | None = None
    height: int | None = None
    boxes: np.ndarray = field(default_factory=lambda: np.empty((0, 4)))
    labels: list[str] = field(default_factory=list)
    pairs: np.ndarray = field(default_factory=lambda: np.empty((0, 2), np.int64))
    predicates: list[str] = field(default_factory=list)
    object_scores: np.ndarray | None = None
    relation_scores: np.ndarray | None = None
    is_crowd: np.ndarray | None = None
    caption_boxes: np.ndarray = field(default_factory=lambda: np.empty((0, 4)))
    captions: list[str] = field(default_factory=list)
    image_id: int | str | None = None
    frame: int | None = None
    object_features: np.ndarray | None = None
    relation_features: np.ndarray | None = None

    def triplets(self) -> list[tuple[str, str, str]]:
        """The (subject, predicate, object) names of each relation."""
        return [
            (self.labels[subject], predicate, self.labels[object_])
            for (subject, object_), predicate in zip(
                self.pairs.tolist(), self.predicates, strict=True
            )
        ]

    def size_or_extent(self) -> tuple[int, int]:
        """Width and height. Where they are unknown, the boxes' extent stands in."""
        if self.width and self.height:
            return self.width, self.height
        width, height = np.ceil(self.boxes[:, 2:].max(axis=0, initial=1))
        return int(width), int(height)

    def select_relations(self, which: ArrayLike) -> "SceneGraph":
        """The graph with only the relations that a mask or a list of rows picks."""
        rows = _rows(which)
        return replace(
            self,
            pairs=self.pairs[rows],
            predicates=[self.predicates[row] for row in rows],
            relation_scores=_take(self.relation_scores, rows),
            relation_features=_take(self.relation_features, rows),
        )

    def select_objects(self, which: ArrayLike) -> "SceneGraph":
        """The graph with only the picked objects, and the relations among them, renumbered."""
        rows = _rows(which)
        new_rows = np.full(len(self.labels), -1)
        new_rows[rows] = np.arange(len(rows))
        renumbered = replace(
            self,
            boxes=self.boxes[rows],
            labels=[self.labels[row] for row in rows],
            object_scores=_take(self.object_scores, rows),
            object_features=_take(self.object_features, rows),
            is_crowd=_take(self.is_crowd, rows),
            pairs=new_rows[self.pairs],
        )
        return renumbered.select_relations((renumbered.pairs >= 0).all(axis=1))


def _rows(which: ArrayLike) -> np.ndarray:
    which = np.asarray(which)
    return np.flatnonzero(which) if which.dtype == bool else which.astype(np.int64)


def _take(values: np.ndarray | None, rows: np.ndarray) -> np.ndarray | None:
    return None if values is None else values[rows]
