"""One image's objects and relations."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

Column = Sequence[Any] | np.ndarray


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
        object_fields, relation_fields: further values by name, such as "attributes" or COCO's
            "segmentation". Each is a list or array of N or R values, with None where one is absent.
        image_fields: further values of the whole image, by name.
        frame_seconds: when a player shows the frame, if that is known.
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
    object_fields: dict[str, Column] = field(default_factory=dict)
    relation_fields: dict[str, Column] = field(default_factory=dict)
    image_fields: dict[str, Any] = field(default_factory=dict)
    frame_seconds: float | None = None

    def triplets(self) -> list[tuple[str, str, str]]:
        """The (subject, predicate, object) names of each relation."""
        return [
            (self.labels[subject], predicate, self.labels[object_])
            for (subject, object_), predicate in zip(
                self.pairs.tolist(), self.predicates, strict=True
            )
        ]

    def numbers(self) -> list[np.ndarray]:
        """The arrays of coordinates and scores that are not empty."""
        arrays = (self.boxes, self.caption_boxes, self.object_scores, self.relation_scores)
        return [array for array in arrays if array is not None and len(array)]

    def size_or_extent(self) -> tuple[int, int]:
        """Width and height. Where they are unknown, the boxes' extent stands in."""
        if self.width and self.height:
            return self.width, self.height
        width, height = np.ceil(self.boxes[:, 2:].max(axis=0, initial=1))
        return int(width), int(height)

    def select_relations(self, index: ArrayLike) -> "SceneGraph":
        """The graph with only the relations that a mask or a list of rows picks."""
        rows = _rows(index)
        return replace(
            self,
            pairs=self.pairs[rows],
            predicates=_take(self.predicates, rows),
            relation_scores=_take(self.relation_scores, rows),
            relation_features=_take(self.relation_features, rows),
            relation_fields=_take(self.relation_fields, rows),
        )

    def select_objects(self, index: ArrayLike) -> "SceneGraph":
        """The graph with only the picked objects, and the relations among them, renumbered."""
        rows = _rows(index)
        new_rows = np.full(len(self.labels), -1)
        new_rows[rows] = np.arange(len(rows))
        renumbered = replace(
            self,
            boxes=self.boxes[rows],
            labels=_take(self.labels, rows),
            object_scores=_take(self.object_scores, rows),
            object_features=_take(self.object_features, rows),
            object_fields=_take(self.object_fields, rows),
            is_crowd=_take(self.is_crowd, rows),
            pairs=new_rows[self.pairs],
        )
        return renumbered.select_relations((renumbered.pairs >= 0).all(axis=1))

    def resized(self, width: int, height: int) -> "SceneGraph":
        """The graph of the image at another size. An unknown size is taken to be this one."""
        scale = np.array([width / (self.width or width), height / (self.height or height)])
        return self.transformed(lambda points: points * scale, width, height)

    def transformed(
        self, move: Callable[[np.ndarray], np.ndarray], width: int, height: int
    ) -> "SceneGraph":
        """The graph with its boxes and polygons moved into an image of the given size.

        Args:
            move: maps (..., 2) points (x, y) to their new places. It may mirror or swap the axes.
        """
        is_mirrored = move(np.ones(2)) < move(np.zeros(2))

        def move_boxes(boxes: np.ndarray) -> np.ndarray:
            corners = move(boxes.reshape(-1, 2, 2))
            return np.where(is_mirrored, corners[:, ::-1], corners).reshape(-1, 4)

        def move_mask(mask: Any) -> Any:
            try:
                return [
                    move(np.array(polygon, float).reshape(-1, 2)).ravel().tolist()
                    for polygon in mask
                ]
            except (TypeError, ValueError):  # no polygons: a run-length mask states its own size
                return mask

        fields = dict(self.object_fields)
        if "segmentation" in fields:
            fields["segmentation"] = list(map(move_mask, fields["segmentation"]))
        return replace(
            self,
            width=width,
            height=height,
            boxes=move_boxes(self.boxes),
            caption_boxes=move_boxes(self.caption_boxes),
            object_fields=fields,
        )


def _rows(index: ArrayLike) -> np.ndarray:
    index = np.asarray(index)
    return np.flatnonzero(index) if index.dtype == bool else index.astype(np.int64)


def _take(values: Any, rows: np.ndarray) -> Any:
    """These rows of an array, a list, or each column of a dict. None stays None."""
    if isinstance(values, np.ndarray):
        return values[rows]
    if isinstance(values, dict):
        return {name: _take(column, rows) for name, column in values.items()}
    return None if values is None else [values[row] for row in rows]
