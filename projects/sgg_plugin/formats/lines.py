"""Scene graph lines (.jsonl): annotations or predictions, one image a line."""

import os
import re
import struct
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cache, partial
from itertools import chain
from typing import Annotated, Any

import msgspec
import numpy as np

from ..errors import InputError, SggError
from ..files import PathName, atomic_path
from ..graph import SceneGraph
from ..limits import MAX_ANNOTATED_BOXES
from . import object_ids
from .annotations import taken_for
from .fields import (
    OpenRecord,
    encode_json,
    has_further_keys,
    image_row,
    nest_further,
    to_columns,
    to_rows,
)
from .names import tidy
from .other_keys import holds_objects, holds_relations
from .source import NOT_UTF8, TOO_DEEP, Box
from .streams import numbered_lines, open_bytes

_Count = Annotated[int, msgspec.Meta(ge=0, lt=2**31)]
_Seconds = Annotated[float, msgspec.Meta(ge=0, lt=2**31)]


class _Object(OpenRecord, kw_only=True):
    label: str = ""
    box: Box
    score: float | None = None
    iscrowd: bool = False


class _Relation(OpenRecord):
    subject: int
    predicate: str
    object: int
    score: float | None = None


class _Region(msgspec.Struct, gc=False):
    caption: str
    box: Box


class _Line(OpenRecord):
    file_name: str
    image_id: int | str | None = None
    frame: _Count | None = None
    frame_seconds: _Seconds | None = None
    width: _Count | None = None
    height: _Count | None = None
    objects: list[_Object] | None = None
    relations: list[_Relation] | None = None
    regions: list[_Region] | None = None


RESERVED_KEYS = {
    level: set(kind.__struct_encode_fields__)
    for level, kind in (("image", _Line), ("object", _Object), ("relation", _Relation))
}
RESERVED_KEYS["image"] |= {"relationships", object_ids.KEY}
_DECODER = msgspec.json.Decoder(_Line, strict=False)


def read_lines(
    path: PathName, on_dangling: Callable[[InputError], None] | None = None
) -> Iterator[SceneGraph]:
    """Yield the file's graphs one by one. A bad line raises an `InputError` with its number.

    An object without a label gets "".

    Args:
        on_dangling: if given, a relation whose index is out of range is left out, and its error
            is passed here rather than raised.
    """
    # A pipe cannot be read twice, so ids or positions are decided line by line.
    file_meaning = cache(partial(_meaning_in_file, path)) if os.path.isfile(path) else None
    with taken_for("jsonl"):
        for number, text in numbered_lines(path):
            try:
                graph, dangling = _to_graph(_decode(text, file_meaning))
            except (SggError, msgspec.DecodeError, UnicodeError, RecursionError) as error:
                raise InputError(path, _explain(error, text), f"line {number}") from None
            for problem in dangling:
                if on_dangling is None:
                    raise InputError(path, problem, f"line {number}")
                on_dangling(InputError(path, problem, f"line {number}"))
            yield graph


def record_to_graph(record: dict[str, Any], file_meaning: Callable[[], str]) -> SceneGraph:
    """The graph of a line that is already decoded. A fault is an `SggError`.

    Args:
        file_meaning: gives `object_ids.meaning_in_file`, if the line needs it.
    """
    try:
        graph, dangling = _to_graph(_from_record(record, file_meaning))
    except msgspec.ValidationError as error:
        raise SggError(str(error)) from None
    if dangling:
        raise SggError(dangling[0])
    return graph


def encode_line(graph: SceneGraph) -> bytes:
    """The graph as one line of UTF-8, with its line end."""
    if not all(np.isfinite(numbers).all() for numbers in graph.numbers()):  # JSON would hold a null
        raise SggError(f"a box or score of {graph.file_name} is not finite")
    count = len(graph.labels)
    objects = [
        _Object(label=label, box=box, score=score, iscrowd=is_crowd)
        for label, box, score, is_crowd in zip(
            graph.labels,
            graph.boxes.tolist(),
            _listed(graph.object_scores, [None] * count),
            _listed(graph.is_crowd, [False] * count),
            strict=True,
        )
    ]
    relations = map(
        _Relation,
        graph.pairs[:, 0].tolist(),
        graph.predicates,
        graph.pairs[:, 1].tolist(),
        _listed(graph.relation_scores, [None] * len(graph.predicates)),
    )
    line = _Line(
        graph.file_name,
        graph.image_id,
        graph.frame,
        graph.frame_seconds,
        graph.width,
        graph.height,
        objects,
        list(relations),
        list(map(_Region, graph.captions, graph.caption_boxes.tolist())) or None,
    )
    try:
        return encode_json(_with_fields(line, graph)) + b"\n"
    except UnicodeError:
        raise SggError(f"a name in {graph.file_name!a} is not valid Unicode") from None


def to_dict(graph: SceneGraph) -> dict[str, Any]:
    """The graph's scene graph line, as plain values that `json.dumps` takes."""
    return msgspec.json.decode(encode_line(graph))


def from_dict(record: dict[str, Any]) -> SceneGraph:
    """The graph of a decoded scene graph line, such as `to_dict` gives."""
    copy = msgspec.json.decode(encode_json(record))  # reading changes its record
    return record_to_graph(copy, partial(object_ids.meaning_in_file, [copy]))


def write_lines(graphs: Iterable[SceneGraph], path: PathName) -> None:
    """Write the graphs as they come. `path` changes only once all of them are written."""
    with atomic_path(path) as scratch, open_bytes(scratch, "wb") as file:
        file.writelines(map(encode_line, graphs))


def _with_fields(line: _Line, graph: SceneGraph) -> Any:
    if not (graph.image_fields or graph.object_fields or graph.relation_fields):
        return line
    record = msgspec.json.decode(encode_json(line))
    for level, columns in (("object", graph.object_fields), ("relation", graph.relation_fields)):
        rows = record[f"{level}s"]
        for row, fields in zip(
            rows, to_rows(columns, len(rows), RESERVED_KEYS[level]), strict=True
        ):
            row.update(fields)
    if object_ids.possible_meanings(record) is not None:
        record[object_ids.KEY] = "position"
    return record | image_row(graph, RESERVED_KEYS["image"])


def _meaning_in_file(path: PathName) -> str:
    def records() -> Iterator[dict[str, Any]]:
        for _, text in numbered_lines(path):
            with suppress(msgspec.DecodeError, UnicodeError, RecursionError):  # reported later
                yield _to_record(text)

    return object_ids.meaning_in_file(records())


def _to_record(text: str) -> dict[str, Any]:
    record = msgspec.json.decode(text, type=dict)
    if "relationships" in record and not record.get("relations"):
        record["relations"] = record.pop("relationships")
    return record


def _decode(text: str, file_meaning: Callable[[], str] | None) -> _Line:
    """Decode a line. One with further keys takes the slower way, through a dictionary."""
    try:
        return _DECODER.decode(text)
    except msgspec.ValidationError as error:
        if not has_further_keys(error):
            raise
    return _from_record(_to_record(text), file_meaning)


def _from_record(record: dict[str, Any], file_meaning: Callable[[], str] | None) -> _Line:
    meaning = record.pop(object_ids.KEY, None)
    if meaning not in (None, "position", "id"):
        raise SggError(f'{object_ids.KEY} must be "position" or "id"')
    if meaning is None and object_ids.possible_meanings(record) is not None:
        meaning = file_meaning() if file_meaning else object_ids.meaning_in_file([record])
    if meaning == "id":
        object_ids.replace_ids(record)
    for key, kind in (("objects", _Object), ("relations", _Relation)):
        for row in record[key] if isinstance(record.get(key), list) else ():
            nest_further(row, kind)
    nest_further(record, _Line)
    line = msgspec.convert(record, _Line, strict=False)
    if misplaced := [
        f"no {key!r}, but {name!r} seems to hold them"
        for key, holds in (("objects", holds_objects), ("relations", holds_relations))
        if getattr(line, key) is None
        for name, value in (line.further or {}).items()
        if holds(name, value)
    ]:
        raise SggError(f"the line has {', and '.join(misplaced)}")
    return line


def _to_graph(line: _Line) -> tuple[SceneGraph, list[str]]:
    """The graph, and what is wrong with each relation that it leaves out."""
    objects, relations, regions = line.objects or [], line.relations or [], line.regions or []
    if len(objects) > MAX_ANNOTATED_BOXES:
        raise SggError(f"{len(objects):,} objects are over the limit of {MAX_ANNOTATED_BOXES:,}")
    if not line.file_name.strip():
        raise SggError("the file_name is empty")
    is_crowd = [object_.iscrowd for object_ in objects]
    indices, rows = _indices(relations), set(range(len(objects)))
    dangling: list[str] = []
    if not rows.issuperset(indices):
        dangling = [
            f"relation {position} has the index {min(wrong)}, which is out of range: "
            f"the image has {len(objects)} objects, counted from 0"
            for position, relation in enumerate(relations)
            if (wrong := {relation.subject, relation.object} - rows)
        ]
        relations = [row for row in relations if {row.subject, row.object} <= rows]
        indices = _indices(relations)
    graph = SceneGraph(
        line.file_name.strip(),
        line.width or None,
        line.height or None,
        boxes=_boxes([object_.box for object_ in objects], "object"),
        labels=[tidy(object_.label) for object_ in objects],
        pairs=_array(indices, "q").reshape(2, -1).T.copy(),
        predicates=[tidy(relation.predicate) for relation in relations],
        object_scores=_scores([object_.score for object_ in objects], "object", if_absent=1.0),
        relation_scores=_scores([relation.score for relation in relations], "relation"),
        is_crowd=np.array(is_crowd) if any(is_crowd) else None,
        caption_boxes=_boxes([region.box for region in regions], "region"),
        captions=[region.caption.strip() for region in regions],
        image_id=line.image_id,
        frame=line.frame,
        frame_seconds=line.frame_seconds,
    )
    # A model scores its objects, so its empty graphs can be told from annotations.
    if line.relations == [] and (graph.object_scores is not None or not objects):
        graph.relation_scores = np.empty(0)
        graph.object_scores = graph.object_scores if objects else np.empty(0)
    if line.further is not None:
        graph.image_fields = line.further
        graph.object_fields, graph.relation_fields = (
            to_columns(enumerate(row.further for row in part), len(part))
            for part in (objects, relations)
        )
    if "" in graph.predicates:
        raise SggError(f"the predicate of relation {graph.predicates.index('')} is empty")
    return graph, dangling


def _indices(relations: list[_Relation]) -> list[int]:
    return [row.subject for row in relations] + [row.object for row in relations]


def _boxes(boxes: list[Box], kind: str) -> np.ndarray:
    if not boxes:
        return np.empty((0, 4))
    numbers = _array(list(chain.from_iterable(boxes)), "d").reshape(-1, 4)
    return _finite(numbers, f"box of {kind}")


def _scores(
    scores: list[float | None], kind: str, if_absent: float | None = None
) -> np.ndarray | None:
    if not scores or (scores[0] is None and scores.count(None) == len(scores)):
        return None
    numbers = np.fromiter(scores, float, len(scores))  # None becomes NaN
    if np.isfinite(numbers).all():
        return numbers
    if if_absent is None and None in scores:
        raise SggError(f"{kind} {scores.index(None)} has no score, though others have one")
    filled = [if_absent if score is None else score for score in scores]
    return _finite(np.array(filled), f"score of {kind}")


def _array(numbers: list, type_code: str) -> np.ndarray:
    """As `np.array`, in half the time."""
    return np.frombuffer(bytearray(struct.pack(f"{len(numbers)}{type_code}", *numbers)), type_code)


def _finite(numbers: np.ndarray, what: str) -> np.ndarray:
    if not np.isfinite(numbers).all():
        raise SggError(f"the {what} {np.argwhere(~np.isfinite(numbers))[0, 0]} is not finite")
    return numbers


def _listed(values: np.ndarray | None, if_absent: list) -> list:
    return if_absent if values is None else values.tolist()


def _explain(error: Exception, text: str) -> str:
    if isinstance(error, UnicodeError) or "\0" in text:
        return NOT_UTF8
    if isinstance(error, RecursionError):
        return TOO_DEEP
    if isinstance(error, SggError | msgspec.ValidationError):
        return str(error)
    if match := re.search(r"[:,\[]\s*(NaN|-?Infinity)\s*[,\]}]", text):  # as json.dumps writes
        return f"a score or coordinate is {match[1]}, which is not finite"
    if not text.lstrip().startswith(("{", "[")):
        return f"{text.strip()[:30]!r} is no JSON object; remove comments, titles and code fences"
    return f"{error}; each line must be one whole JSON object"
