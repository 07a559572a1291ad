"""The parts from which readers assemble graphs."""

from collections.abc import Iterable, Mapping, Sequence, Sized
from itertools import chain

import numpy as np

from ..graph import SceneGraph
from ..limits import MAX_ANNOTATED_BOXES, MAX_IMAGE_PIXELS
from .fields import Fields, to_columns
from .names import tidy
from .source import Box, Id, Source

_NO_BOXES = np.empty((0, 4))


class GraphBuilder:
    """Collects one image's annotations. Boxes are continuous [x1, y1, x2, y2] pixels.

    Attributes:
        fields: the image's further fields.
        object_fields: the further fields of those objects that have any, by row.
    """

    def __init__(
        self,
        source: Source,
        file_name: str,
        width: float | None = None,
        height: float | None = None,
        image_id: Id | None = None,
    ) -> None:
        self.source, self.file_name, self.image_id = source, file_name.strip(), image_id
        self.size: tuple[int, int] | tuple[None, None] = (None, None)
        if width and height and min(width, height) >= 1 and width * height <= MAX_IMAGE_PIXELS:
            self.size = (round(width), round(height))
        elif width or height:
            source.report("impossible-size", f"the size {width} x {height} is ignored")
        self.labels: list[str] = []
        self.boxes: list[Box] = []
        self.fields: Fields | None = None
        self.frame: int | None = None
        self.frame_seconds: float | None = None
        self.object_fields: dict[int, Fields] = {}
        self._relation_fields: dict[int, Fields] = {}
        self._rows: dict[tuple[str, Box], int] = {}
        self._crowds: list[int] = []
        self._scores: dict[int, float] = {}
        self._pairs: list[tuple[int, int]] = []
        self._predicates: list[str] = []
        self._relation_scores: list[float] = []
        self._captions: list[str] = []
        self._caption_boxes: list[Box] = []

    def add(
        self,
        label: str,
        box: Box,
        is_crowd: bool = False,
        score: float | None = None,
        fields: Fields | None = None,
    ) -> int:
        """Add an object and return its row."""
        row = len(self.labels)
        if row == MAX_ANNOTATED_BOXES:
            raise self.source.error(
                f"{self.file_name} has more than the limit of {MAX_ANNOTATED_BOXES:,} boxes"
            )
        self.labels.append(label)
        self.boxes.append(box)
        if is_crowd:
            self._crowds.append(row)
        if score is not None:
            self._scores[row] = score
        if fields:
            self.object_fields[row] = fields
        return row

    def find_or_add(self, label: str, box: Box, score: float | None = None) -> int:
        """The row that this method gave the same label and box before, or else a new one."""
        row = self._rows.get(key := (tidy(label), box))
        if row is None:
            row = self._rows[key] = self.add(label, box, False, score)
        return row

    def extend_field(self, row: int, name: str, values: Iterable) -> None:
        """Add to an object's list, such as its "attributes", the values that it lacks."""
        listed = self.object_fields.setdefault(row, {}).setdefault(name, [])
        listed += [value for value in values if value not in listed]

    def relate(
        self,
        subject: int | None,
        predicate: str,
        object_: int | None,
        score: float | None = None,
        fields: Fields | None = None,
    ) -> None:
        """Add a relation between two rows. One with a missing end is reported instead."""
        rows = range(len(self.labels))
        if subject is None or object_ is None or subject not in rows or object_ not in rows:
            end = "object" if subject in rows else "subject"
            self.source.report(
                "dangling-end",
                f"the {end} of {predicate!r} is not an object of {self.file_name}; "
                "the relation is left out",
            )
            return
        if not tidy(predicate):
            self.source.report("no-predicate", "a relation without a predicate is left out")
            return
        if self._pairs and (score is not None) != bool(self._relation_scores):
            raise self.source.error(f"only some of the relations of {self.file_name} have a score")
        if score is not None:
            self._relation_scores.append(score)
        if fields:
            self._relation_fields[len(self._pairs)] = fields
        self._pairs.append((subject, object_))
        self._predicates.append(predicate)

    def describe(self, caption: str, box: Box) -> None:
        """Add a region with its caption."""
        if caption.strip():
            self._captions.append(caption.strip())
            self._caption_boxes.append(box)
        else:
            self.source.report("empty-caption", "a region without text is left out")

    def build(self) -> SceneGraph:
        """The graph of all that was added."""
        return SceneGraph(
            self.file_name,
            self.size[0],
            self.size[1],
            boxes=_table(self.boxes, 4, float),
            labels=self.labels,
            pairs=_table(self._pairs, 2, np.int64),
            predicates=self._predicates,
            object_scores=_scores(self._scores, len(self.labels)),
            relation_scores=np.array(self._relation_scores) if self._relation_scores else None,
            is_crowd=np.isin(np.arange(len(self.labels)), self._crowds) if self._crowds else None,
            caption_boxes=_table(self._caption_boxes, 4, float) if self._captions else _NO_BOXES,
            captions=self._captions,
            image_id=self.image_id,
            frame=self.frame,
            frame_seconds=self.frame_seconds,
            object_fields=to_columns(self.object_fields.items(), len(self.labels)),
            relation_fields=to_columns(self._relation_fields.items(), len(self._pairs)),
            image_fields=self.fields or {},
        )


class NameList(dict[Id, str]):
    """The names that ids stand for: a list's positions, counted from `first`, or a mapping's keys.

    An id outside the list is an error, not a problem to report: it usually means that all
    ids are off by one, and so that all other names are wrong too.
    """

    def __init__(
        self, source: Source, kind: str, names: Iterable[str] | Mapping[Id, str], first: int = 0
    ) -> None:
        super().__init__(names if isinstance(names, Mapping) else enumerate(names, first))
        self._source, self._kind = source, kind

    def __missing__(self, position: Id) -> str:
        raise self._source.error(
            f"the {self._kind} id {position} is not among the {len(self)} names, "
            f"which are counted from {next(iter(self), 0)}"
        )


def from_xywh(x: float, y: float, width: float, height: float) -> Box:
    """The corners of a box that is given by its top left corner and size."""
    return (x, y, x + width, y + height)


def check_same_length(source: Source, **lists: Sized) -> None:
    """Refuse lists that should run in parallel but do not."""
    if len(set(map(len, lists.values()))) > 1:
        lengths = ", ".join(f"{name} has {len(values):,}" for name, values in lists.items())
        raise source.error(f"these must be equally long, but {lengths}")


def choose_splits(source: Source, split: str | None, sizes: dict[str, int]) -> list[str]:
    """The splits to read from a file that holds several, given each one's number of images."""
    listing = ", ".join(f"{name} ({count:,} images)" for name, count in sizes.items() if count)
    source.record = ""
    if split is None and sum(count > 0 for count in sizes.values()) > 1:
        message = f"holds the splits {listing}; choose one, or all, with {option('split')}"
        source.report("several-splits", message, fatal=True)
    if split is None or split == "all":
        return list(sizes)
    if not sizes.get(split):
        raise source.error(f"has no split {split!r}, only {listing}")
    return [split]


def option(name: str) -> str:
    """How a message names a reading option."""
    return f"--{name.replace('_', '-')} ({name}= in Python)"


def _table(rows: Sequence[tuple], columns: int, dtype: type) -> np.ndarray:
    numbers: np.ndarray = np.fromiter(chain.from_iterable(rows), dtype, columns * len(rows))
    return numbers.reshape(-1, columns)


def _scores(scores: dict[int, float], count: int) -> np.ndarray | None:
    return np.array([scores.get(row, 1.0) for row in range(count)]) if scores else None
