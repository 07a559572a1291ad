"""A graph's further fields, between a file's records and `SceneGraph`'s columns."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any

import msgspec
import numpy as np

from ..errors import SggError
from ..graph import SceneGraph
from ..graph.scene_graph import Column

Fields = dict[str, Any]
_FURTHER_KEY = "<further fields>"
FURTHER: Any = msgspec.field(default=None, name=_FURTHER_KEY)


class OpenRecord(
    msgspec.Struct, gc=False, kw_only=True, omit_defaults=True, forbid_unknown_fields=True
):
    """The base of the JSON records whose unknown keys are kept, in `further`.

    Decoding fails on such keys until `nest_further` has moved them, so that records without any
    cost no time.
    """

    further: Fields | None = FURTHER


def has_further_keys(error: Exception) -> bool:
    """Whether decoding an `OpenRecord` failed only for want of `nest_further`."""
    return str(error).startswith("Object contains unknown field")


def nest_further(record: Any, kind: type[msgspec.Struct]) -> None:
    """Move the keys that `kind` lacks to where it decodes them as `further`."""
    if isinstance(record, dict):
        unknown = [key for key in record if key not in kind.__struct_encode_fields__]
        record[_FURTHER_KEY] = {key: record.pop(key) for key in unknown}


class JsonColumn(Sequence[Any]):
    """A column whose values stay JSON until they are used. COCO's masks are most of its size."""

    def __init__(self, values: list[Any]) -> None:
        self.values = values

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, index: Any) -> Any:
        value = self.values[index]
        if isinstance(index, slice):
            return JsonColumn(value)
        try:
            return msgspec.json.decode(value) if isinstance(value, msgspec.Raw) else value
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            raise SggError(f"a mask cannot be read: {error}") from None

    def __eq__(self, other: object) -> bool:
        return list(self) == other

    def __repr__(self) -> str:
        return repr(list(self))


def to_columns(rows: Iterable[tuple[int, Fields | None]], count: int) -> dict[str, Column]:
    """Columns of `count` values, from the fields of some of the rows."""
    columns: dict[str, list] = {}
    undecoded = set()
    for row, fields in rows:
        for name, value in fields.items() if fields else ():
            if name not in columns:
                columns[name] = [None] * count
            columns[name][row] = value
            if isinstance(value, msgspec.Raw):
                undecoded.add(name)
    return {
        name: JsonColumn(values) if name in undecoded else values
        for name, values in columns.items()
    }


def to_rows(columns: dict[str, Column], count: int, reserved: Collection[str]) -> list[Fields]:
    """Each row's fields, without absent values and without the names that a format `reserved`."""
    rows: list[Fields] = [{} for _ in range(count)]
    for name, column in columns.items():
        for row, value in zip(rows, column, strict=True) if name not in reserved else ():
            if value is not None:
                row[name] = value
    return rows


def image_row(graph: SceneGraph, reserved: Collection[str]) -> Fields:
    """The image's fields, without the names that a format `reserved`."""
    return {name: value for name, value in graph.image_fields.items() if name not in reserved}


def count_fields(graph: SceneGraph) -> Iterator[tuple[str, str, int]]:
    """For each further field: "image", "object" or "relation", its name, and its value count."""
    for name in graph.image_fields:
        yield "image", name, 1
    for level, columns in (("object", graph.object_fields), ("relation", graph.relation_fields)):
        for name, column in columns.items():
            values = column.values if isinstance(column, JsonColumn) else column
            yield level, name, sum(value is not None for value in values)


def encode_json(value: Any) -> bytes:
    """The value as JSON. It may hold numpy's arrays and numbers."""
    return msgspec.json.encode(value, enc_hook=_from_numpy)


def _from_numpy(value: Any) -> Any:
    if not isinstance(value, np.ndarray | np.generic):
        raise SggError(f"a field holds a {type(value).__name__}, which JSON cannot")
    return value.tolist()
