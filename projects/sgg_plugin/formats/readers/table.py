"""The triplet table: a spreadsheet with one relation a row."""

import csv
import math
import re
import sys
from collections.abc import Iterator
from io import TextIOWrapper
from itertools import filterfalse
from pathlib import Path

from ...errors import InputError
from ...graph import SceneGraph
from ...graph.tracks import TRACK_FIELDS, track_column
from ..annotations import Annotations
from ..builder import GraphBuilder, from_xywh
from ..image_names import VIDEO_SUFFIXES, image_name
from ..source import Box, Source
from ..streams import open_bytes, unpacked_name
from ..text import Table, needs_fourth_decimal
from ..writing import FORMULA_STARTS, guarded, plain_numbers, require_distinct_names

BOX_ORDER = "xyxy"
HOLDS = {"object scores", "relation scores", "frame numbers", "frame times"}
HOLDS |= {f"{name!r} values of objects" for name in TRACK_FIELDS}

_Images = dict[tuple[str, int | None], GraphBuilder]  # by file name and frame

_IMAGE = ("image", "filename", "file", "imagename", "imagepath", "photo")
_PREDICATE = ("predicate", "relation", "relationship")
_SCORE = ("score", "confidence", "conf", "probability", "prob")
_CORNERS = ["x1", "y1", "x2", "y2"]
_BOX_COLUMNS = [
    _CORNERS,
    ["xmin", "ymin", "xmax", "ymax"],
    ["left", "top", "right", "bottom"],
    ["x", "y", "w", "h"],
    ["x", "y", "width", "height"],
]


def recognise(source: Source) -> bool:
    """Whether a header names two of subject, predicate and object."""
    return _table(source) is not None


def read(source: Source) -> Annotations:
    """Read the rows. Other columns become fields of the relation, subject or object."""
    if (table := _table(source)) is None:
        raise source.error("has no header that names the columns subject, predicate and object")
    name_column, predicate_column = table.column(*_IMAGE), table.column(*_PREDICATE)
    if predicate_column is None:
        raise source.error("the header needs the column predicate")
    number_columns = [table.column(side, f"image{side}") for side in ("width", "height")]
    number_columns.append(_score_column(table, "", "triplet", *_PREDICATE))
    subjects, objects = _End(table, "subject"), _End(table, "object")
    number_columns += [subjects.score_column, objects.score_column]
    frame_columns = _frame_columns(table, name_column)
    used = {name_column, predicate_column, *number_columns, *subjects.columns, *objects.columns}
    used.update(frame_columns)
    further = {
        column: name.strip()
        for column, name in enumerate(table.header)
        if column not in used and table.columns[column]
    }
    only_image = _only_image(source, list(further.values())) if name_column is None else ""
    images: _Images = {}
    unattached = 0
    for lines, rows in table.chunks():
        cells = []
        for line, row in zip(lines, rows, strict=True):
            source.record = f"line {line}"
            numbers = ["" if column is None else row[column] for column in number_columns]
            frame = ["" if column is None else row[column] for column in frame_columns]
            cells.append(numbers + subjects.box_cells(row) + objects.box_cells(row) + frame)
        for line, row, values in zip(lines, rows, table.numbers(lines, cells), strict=True):
            source.record = f"line {line}"
            name = only_image if name_column is None else _text(row[name_column])
            image = _image(source, images, name, _frame(source, *values[13:]), *values[:2])
            subject = subjects.add(image, row, values[5:9], values[3])
            object_ = objects.add(image, row, values[9:13], values[4])
            fields = {
                name: text for column, name in further.items() if (text := _text(row[column]))
            }
            score = None if math.isnan(values[2]) else values[2]
            if (predicate := _text(row[predicate_column])) or None not in (subject, object_):
                image.relate(subject, predicate, object_, score, fields)
            else:
                unattached += len(fields) + (score is not None)
    if unattached:
        source.notes.append(f"{unattached:,} further cells of rows without a relation are not read")
    _drop_footer(source, images)
    return source.annotations([image.build() for image in images.values()])


def write(annotations: Annotations, path: Path) -> None:
    """Write the rows, separated by tabs if the name ends in .tsv."""
    require_distinct_names(annotations, image_name)
    framed_names = {graph.file_name for graph in annotations.graphs if graph.frame is not None}
    for name in filterfalse(_is_video, sorted(framed_names)):
        problem = "it has frames, which a table holds only under a video's name"
        raise InputError(annotations.path, problem, f"image {name!r}")
    has_video = bool(framed_names)
    subject, object_ = (
        [end, *(f"{end}_{corner}" for corner in _CORNERS)] for end in ("subject", "object")
    )
    header = ["image", "width", "height", *subject, "predicate", *object_]
    if any(len(scores) for graph in annotations.graphs for scores in _scores(graph)):
        header += ["score", "subject_score", "object_score"]
    track_fields = [
        name
        for name in TRACK_FIELDS
        if any(name in graph.object_fields for graph in annotations.graphs)
    ]
    track_header = [f"{end}_{name}" for name in track_fields for end in ("subject", "object")]
    has_tabs = unpacked_name(path).suffix.lower() == ".tsv"
    # Without the byte order mark, Excel garbles names that are not ASCII.
    with open_bytes(path, "wb") as data, TextIOWrapper(data, "utf-8-sig", newline="") as file:
        writer = csv.writer(file, delimiter="\t" if has_tabs else ",")
        writer.writerow(header + ["frame", "frame_seconds"] * has_video + track_header)
        for graph in annotations.graphs:
            frame = [graph.frame, graph.frame_seconds] * has_video
            columns = [dict(enumerate(track_column(graph, name))) for name in track_fields]
            rows = (
                row[: len(header)]
                + frame
                + [_cell(ids.get(end)) for ids in columns for end in ends]
                for row, ends in _rows(graph)
            )
            writer.writerows((map(_unambiguous, row) for row in rows) if has_tabs else rows)


class _End:
    """The columns of the subject or of the object.

    Attributes:
        columns: all that it reads but the score's: the label's, the box's and further ones.
    """

    def __init__(self, table: Table, name: str) -> None:
        self._source, self._name = table.source, name
        if (label := table.column(name, f"{name}label", f"{name}name", f"{name}class")) is None:
            raise table.source.error(f"the header needs the column {name}")
        self._label = label
        self._box_columns, self._is_sized = self._find_box(table)
        self.score_column = _score_column(table, name)
        self.columns = {label, *self._box_columns}
        self._further = {
            column: match[1]
            for column, title in enumerate(table.header)
            if column not in (*self.columns, self.score_column)
            and (match := re.fullmatch(rf"\W*{name}[\W_]+(.+)", title.strip(), re.IGNORECASE))
        }
        self.columns.update(self._further)

    def _find_box(self, table: Table) -> tuple[list[int], bool]:
        """The box's four columns or its one, and whether it is given by a corner and a size."""
        name = self._name
        for parts in _BOX_COLUMNS:
            candidates = [table.column(name + part, f"{name}box{part}") for part in parts]
            if len(columns := [column for column in candidates if column is not None]) == 4:
                return columns, parts[0] == "x"
        if (single := table.column(f"{name}box", f"{name}bbox", f"{name}ann")) is None:
            expected = ", ".join(f"{name}_{corner}" for corner in _CORNERS)
            raise table.source.error(f"the header needs the columns {expected}, or {name}_box")
        return [single], False

    def box_cells(self, row: list[str]) -> list[str]:
        if len(self._box_columns) == 4:
            return [row[column] for column in self._box_columns]
        text = " ".join(row[self._box_columns[0]].split()).strip(" [](){}")
        for separator in (" ?[,;] | ?;| ", " ?, ?"):  # the first spares decimal commas
            if len(cells := re.split(separator, text, maxsplit=4) if text else [""] * 4) == 4:
                return cells
        raise self._source.error(f"the {self._name}'s box, {text!r}, is not four numbers")

    def add(
        self, image: GraphBuilder, row: list[str], numbers: list[float], score: float
    ) -> int | None:
        """The object's row in the image, or None if its cells are empty."""
        label = _text(row[self._label])
        box: Box = (numbers[0], numbers[1], numbers[2], numbers[3])
        if not math.isnan(sum(box)):
            box = from_xywh(*box) if self._is_sized else box
            position = image.find_or_add(label, box, None if math.isnan(score) else score)
            for column, name in self._further.items():
                if text := _text(row[column]):
                    is_count = name in TRACK_FIELDS and re.fullmatch(r"-?\d{1,18}", text)
                    fields = image.object_fields.setdefault(position, {})
                    fields.setdefault(name, int(text) if is_count else text)
            return position
        if label or not all(map(math.isnan, box)):
            raise self._source.error(f"the {self._name}'s box needs four numbers")
        return None


def _table(source: Source) -> Table | None:
    def is_header(names: set[str]) -> bool:
        has_role = [any(name.startswith(end) for name in names) for end in ("subject", "object")]
        return len(names) > 2 and sum(has_role) + (not names.isdisjoint(_PREDICATE)) > 1

    return Table.find(source, is_header)


def _score_column(table: Table, *prefixes: str) -> int | None:
    """The column of these scores. One of words, such as "high", is a further field instead."""
    column = table.column(*(prefix + name for name in _SCORE for prefix in prefixes))
    return None if column is None or table.first_value(column)[:1].isalpha() else column


def _frame_columns(table: Table, name_column: int | None) -> list[int | None]:
    """The columns of the frame and its time. Beside photos, they are further fields instead."""
    if name_column is None or (frame_column := table.column("frame")) is None:
        return [None, None]
    is_video = _is_video(table.first_value(name_column, beside=frame_column))
    return [frame_column, table.column("frameseconds")] if is_video else [None, None]


def _frame(source: Source, number: float, seconds: float) -> tuple[int | None, float | None]:
    if math.isnan(number):
        return None, None
    if not (number.is_integer() and 0 <= number < 2**31) or seconds < 0 or seconds >= 2**31:
        raise source.error("a frame is a whole number from 0, and its time is in seconds from 0")
    return int(number), None if math.isnan(seconds) else seconds


def _is_video(name: str) -> bool:
    return Path(name).suffix.lower() in VIDEO_SUFFIXES


def _only_image(source: Source, further_columns: list[str]) -> str:
    """The photo of a table without an image column: the one that is named as the file is."""
    name = f"{source.name.stem}.jpg"
    # Another column may be the image's under an unknown name.
    if further_columns and not source.annotations([graph := SceneGraph(name)]).image_path(graph):
        raise source.error(
            f"the header needs the column image. If that is one of {', '.join(further_columns)}, "
            f"rename it; if the table is for one photo, put that beside it as {name}"
        )
    source.notes.append(f"the table has no image column, so it is taken to be for {name}")
    return name


def _drop_footer(source: Source, images: _Images) -> None:
    """Drop a last row such as "Total", which has no label and, alone of all, no extension."""
    *others, last = [name for name, _ in images] or [""]
    if (
        others
        and all("." in name for name in others)
        and "." not in last
        and not any(images[key := next(reversed(images))].labels)
    ):
        source.report("not-an-image", f"the last row, {last!r}, is left out")
        del images[key]


def _image(
    source: Source,
    images: _Images,
    name: str,
    frame: tuple[int | None, float | None],
    width: float,
    height: float,
) -> GraphBuilder:
    if not name:
        raise source.error("the row names no image; repeat the name in each of its rows")
    earlier = images.get((name, frame[0]))
    if earlier and (math.isnan(width + height) or earlier.size == (width, height)):
        return earlier
    image = GraphBuilder(source, name, *(() if math.isnan(width + height) else (width, height)))
    if earlier is None:
        image.frame, image.frame_seconds = frame
        return images.setdefault((name, image.frame), image)
    if earlier.size == (None, None):
        earlier.size = image.size
    elif earlier.size != image.size:
        raise source.error(f"an earlier row gives {name} another size")
    return earlier


def _text(cell: str) -> str:
    cell = cell.strip()
    is_guarded = cell.startswith("'") and cell[1:].startswith(FORMULA_STARTS)
    return sys.intern(cell[1:] if is_guarded else cell)


def _cell(value: int | str | None) -> int | str | None:
    return guarded(value) if isinstance(value, str) else value


def _unambiguous(cell: object) -> object:
    return f"{cell}0" if isinstance(cell, float) and needs_fourth_decimal(cell) else cell


def _scores(graph: SceneGraph) -> list[list[float]]:
    """The objects' and the relations' scores, each empty if there are none."""
    arrays = (graph.object_scores, graph.relation_scores)
    return [[] if scores is None else scores.tolist() for scores in arrays]


def _rows(graph: SceneGraph) -> Iterator[tuple[list, tuple[int, int]]]:
    """A row for each relation, then one for each object without any, or one for an empty image.

    Each comes with its subject's and its object's position, or -1.
    """
    image = [guarded(graph.file_name), graph.width, graph.height]
    objects = [
        [guarded(label), *box]
        for label, box in zip(graph.labels, plain_numbers(graph.boxes), strict=True)
    ]
    object_scores, relation_scores = (dict(enumerate(scores)) for scores in _scores(graph))
    for row, (subject, object_) in enumerate(graph.pairs.tolist()):
        scores = [relation_scores.get(row), object_scores.get(subject), object_scores.get(object_)]
        triplet = [*objects[subject], guarded(graph.predicates[row]), *objects[object_]]
        yield [*image, *triplet, *scores], (subject, object_)
    for row in sorted(set(range(len(objects))).difference(graph.pairs.ravel().tolist())):
        yield [*image, *objects[row], *[None] * 7, object_scores.get(row), None], (row, -1)
    if not objects:
        yield image + [None] * 14, (-1, -1)
