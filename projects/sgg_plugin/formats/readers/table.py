"""The triplet table: a spreadsheet with one relation a row."""

import csv
import math
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from ...files import atomic_path
from ...graph import SceneGraph
from ..annotations import Annotations
from ..builder import GraphBuilder, from_xywh
from ..source import Box, Source
from ..text import Table
from ..writing import plain_numbers, require_distinct_names

BOX_ORDER = "xyxy"
HOLDS: set[str] = set()

_IMAGE = ("image", "filename", "file", "imagename", "imagepath", "photo")
_PREDICATE = ("predicate", "relation", "relationship")
_CORNERS = ["x1", "y1", "x2", "y2"]
_BOX_COLUMNS = [
    _CORNERS,
    ["xmin", "ymin", "xmax", "ymax"],
    ["left", "top", "right", "bottom"],
    ["x", "y", "w", "h"],
    ["x", "y", "width", "height"],
]
# A spreadsheet runs a cell that starts with one of these, unless an apostrophe comes first.
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "'")


def recognise(source: Source) -> bool:
    return _table(source) is not None


def read(source: Source) -> Annotations:
    if (table := _table(source)) is None:
        raise source.error("has no header that names the columns subject, predicate and object")
    name_column, predicate_column = table.column(*_IMAGE), table.column(*_PREDICATE)
    if name_column is None or predicate_column is None:
        raise source.error("the header needs the columns image and predicate")
    size_columns = [table.column(side, f"image{side}") for side in ("width", "height")]
    ends = [_End(table, "subject"), _End(table, "object")]
    images: dict[str, GraphBuilder] = {}
    for lines, rows in table.chunks():
        cells = []
        for line, row in zip(lines, rows, strict=True):
            source.record = f"line {line}"
            sizes = ["" if column is None else row[column] for column in size_columns]
            cells.append(sizes + ends[0].box_cells(row) + ends[1].box_cells(row))
        for line, row, numbers in zip(lines, rows, table.numbers(lines, cells), strict=True):
            source.record = f"line {line}"
            image = _image(source, images, _text(row[name_column]), *numbers[:2])
            subject = ends[0].add(image, row, numbers[2:6])
            object_ = ends[1].add(image, row, numbers[6:])
            if (predicate := _text(row[predicate_column])) or None not in (subject, object_):
                image.relate(subject, predicate, object_)
    _drop_footer(source, images)
    return source.annotations([image.build() for image in images.values()])


def write(annotations: Annotations, path: Path) -> None:
    require_distinct_names(annotations)
    subject, object_ = (
        [end, *(f"{end}_{corner}" for corner in _CORNERS)] for end in ("subject", "object")
    )
    # Without the byte order mark, Excel garbles names that are not ASCII.
    with atomic_path(path) as scratch, scratch.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["image", "width", "height", *subject, "predicate", *object_])
        for graph in annotations.graphs:
            writer.writerows(_rows(graph))


class _End:
    """The columns of the subject or of the object."""

    def __init__(self, table: Table, name: str) -> None:
        self._source, self._name = table.source, name
        if (label := table.column(name, f"{name}label", f"{name}name", f"{name}class")) is None:
            raise table.source.error(f"the header needs the column {name}")
        self._label = label
        self._is_sized = False
        for parts in _BOX_COLUMNS:
            columns = [table.column(name + part, f"{name}box{part}") for part in parts]
            self._columns = [column for column in columns if column is not None]
            if len(self._columns) == 4:
                self._is_sized = parts[0] == "x"
                return
        if (single := table.column(f"{name}box", f"{name}bbox")) is None:
            expected = ", ".join(f"{name}_{corner}" for corner in _CORNERS)
            raise table.source.error(f"the header needs the columns {expected}, or {name}_box")
        self._columns = [single]

    def box_cells(self, row: list[str]) -> list[str]:
        if len(self._columns) == 4:
            return [row[column] for column in self._columns]
        text = " ".join(row[self._columns[0]].split()).strip(" [](){}")
        for separator in (" ?[,;] | ?;| ", " ?, ?"):  # the first spares decimal commas
            if len(cells := re.split(separator, text, maxsplit=4) if text else [""] * 4) == 4:
                return cells
        raise self._source.error(f"the {self._name}'s box, {text!r}, is not four numbers")

    def add(self, image: GraphBuilder, row: list[str], numbers: list[float]) -> int | None:
        """The object's row in the image, or None if its cells are empty."""
        label = _text(row[self._label])
        box: Box = (numbers[0], numbers[1], numbers[2], numbers[3])
        if not math.isnan(sum(box)):
            return image.find_or_add(label, from_xywh(*box) if self._is_sized else box)
        if label or not all(map(math.isnan, box)):
            raise self._source.error(f"the {self._name}'s box needs four numbers")
        return None


def _table(source: Source) -> Table | None:
    def is_header(names: set[str]) -> bool:
        ends = [any(name.startswith(end) for name in names) for end in ("subject", "object")]
        return len(names) > 2 and sum(ends) + (not names.isdisjoint(_PREDICATE)) > 1

    return Table.find(source, is_header)


def _drop_footer(source: Source, images: dict[str, GraphBuilder]) -> None:
    """Drop a last row such as "Total", which has no label and, alone of all, no extension."""
    *others, last = images or [""]
    if (
        others
        and all("." in name for name in others)
        and "." not in last
        and not any(images[last].labels)
    ):
        source.report("not-an-image", f"the last row, {last!r}, is left out")
        del images[last]


def _image(
    source: Source, images: dict[str, GraphBuilder], name: str, width: float, height: float
) -> GraphBuilder:
    if not name:
        raise source.error("the row names no image; repeat the name in each of its rows")
    earlier = images.get(name)
    if earlier and (math.isnan(width + height) or earlier.size == (width, height)):
        return earlier
    image = GraphBuilder(source, name, *(() if math.isnan(width + height) else (width, height)))
    if earlier is None:
        return images.setdefault(name, image)
    if earlier.size == (None, None):
        earlier.size = image.size
    elif earlier.size != image.size:
        raise source.error(f"an earlier row gives {name} another size")
    return earlier


def _text(cell: str) -> str:
    cell = cell.strip()
    is_guarded = cell.startswith("'") and cell[1:].startswith(_FORMULA_STARTS)
    return sys.intern(cell[1:] if is_guarded else cell)


def _guarded(text: str) -> str:
    return f"'{text}" if text.startswith(_FORMULA_STARTS) else text


def _rows(graph: SceneGraph) -> Iterator[list]:
    """A row for each relation, then one for each object without any, or one for an empty image."""
    image = [_guarded(graph.file_name), graph.width, graph.height]
    objects = [
        [_guarded(label), *box]
        for label, box in zip(graph.labels, plain_numbers(graph.boxes), strict=True)
    ]
    for (subject, object_), predicate in zip(graph.pairs.tolist(), graph.predicates, strict=True):
        yield [*image, *objects[subject], _guarded(predicate), *objects[object_]]
    for row in sorted(set(range(len(objects))).difference(graph.pairs.ravel().tolist())):
        yield image + objects[row] + [None] * 6
    if not objects:
        yield image + [None] * 11
