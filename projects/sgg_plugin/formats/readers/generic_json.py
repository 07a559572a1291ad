"""Home-made JSON of objects and relationships: in a list, one a line, or one file an image.

Each record is put into the keys of a scene graph line, and then read as one.
"""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import PurePath
from typing import Any

import msgspec

from ...errors import InputError, SggError
from ...files import PathName
from .. import object_ids
from ..annotations import Annotations
from ..builder import NameList, option
from ..coco_layout import is_coco
from ..image_names import VIDEO_SUFFIXES
from ..lines import record_to_graph
from ..name_lists import read_names
from ..source import NAMES_FILE, Source, plain_id

BOX_ORDER = "xyxy"
EXTENDS = ("coco_results", "gqa", "jsonl", "reldn", "visual_genome", "vrd")
READS_FOLDERS = True
_Row = dict[str, Any]

# The keys for one thing, without case or underscores. The first that a record has is taken.
_FILE_NAME = (
    *("filename", "imagepath", "imgpath", "framepath", "datapath", "filepath", "imagefile"),
    *("imagename", "image", "img", "path", "file"),
)
_NESTED = ("annotation", "scenegraph", "graph")
_OBJECTS = ("objects", "detections", "entities", "instances", "nodes", "annotations")
_BOX_LISTS = ("bboxes", "boxes")
_PARALLEL_LISTS = {
    "label": ("labels", "names", "classes"),
    "score": ("scores",),
    "attributes": ("attributes",),
}
_RELATIONS = ("relations", "relationships", "triplets", "triples", "edges", "rels")
_LABEL = ("label", "name", "names", "classname", "categoryname", "class", "category")
_PREDICATE = ("predicate", "relation", "relationship", "label", "name", "type", "predicateid")
_SCORE = ("score", "confidence", "conf", "probability")
_ENDS = {
    "subject": ("subjectid", "subjectidx", "subjectindex", "sourceid", "subject", "source", "from"),
    "object": ("objectid", "objectidx", "objectindex", "targetid", "object", "target", "to"),
}
_BOX = ("xyxy", "bboxxyxy", "xywh", "bboxxywh", "box", "bbox", "boundingbox")
_BOX_PARTS = {
    ("x1", "y1", "x2", "y2"): "xyxy",
    ("xmin", "ymin", "xmax", "ymax"): "xyxy",
    ("left", "top", "right", "bottom"): "xyxy",
    ("x", "y", "w", "h"): "xywh",
    ("x", "y", "width", "height"): "xywh",
}
_LARGEST_RECORD = 2**22  # bytes; a larger one is a whole dataset in another format


class _Record:
    """A JSON object whose keys may be spelt in any way. `rest` is what has not been taken."""

    def __init__(self, row: object) -> None:
        if not isinstance(row, dict):
            raise SggError(f"expected an object with keys, not {str(row)[:40]!r}")
        self.rest, self._keys = row, _plain_keys(tuple(row))

    def key(self, keys: Iterable[str], kind: Any = object) -> str | None:
        """The first of the keys that has a value of this kind."""
        for key in keys:
            if key in self._keys:
                value = self.rest.get(self._keys[key])
                if value is not None and isinstance(value, kind):
                    return key
        return None

    def take(self, keys: Iterable[str], kind: Any = object) -> Any:
        """Remove and return the value of `key`, or None."""
        return self.rest.pop(self._keys[key]) if (key := self.key(keys, kind)) else None


def recognise(source: Source) -> bool:
    """Whether the first records have objects with boxes, and are in no stricter format."""
    for raw in [] if is_coco(source) else source.first_rows:
        if (
            _Record(raw).key(_OBJECTS + _NESTED + _BOX_LISTS)
            and sum(map(len, raw.values())) < _LARGEST_RECORD
        ):
            with suppress(SggError, msgspec.DecodeError, UnicodeError, RecursionError):
                row = {key: msgspec.json.decode(value) for key, value in raw.items()}
                is_stricter = _is_line(source, row) or _is_visual_genome(source, row)
                if not is_stricter and (objects := _take_objects(_flattened(row))):
                    return bool(_take_box(objects[0]))
    return False


def read(source: Source, names: PathName | None = None) -> Annotations:
    """Read the records. `names` is a file that names ids, if no `categories.json` is nearby."""
    objects, predicates = read_names(
        source, names, NAMES_FILE, *[f"../{NAMES_FILE}"] * source.is_folder
    )
    orders: set[str | None] = set()

    def lines() -> Iterator[_Row]:
        for row in source.rows(_Row):
            yield _to_line(source, _flattened(row), objects, predicates, orders)

    @cache
    def file_meaning() -> str:
        record = source.record
        try:
            return object_ids.meaning_in_file(lines())
        finally:
            source.record = source.record or record  # or else the one at which reading failed

    try:
        graphs = [record_to_graph(line, file_meaning) for line in lines()]
    except SggError as error:
        raise error if isinstance(error, InputError) else source.error(str(error)) from None
    if len(orders) > 1:
        raise source.error("its boxes are written in several ways; write them all alike")
    annotations = source.annotations(graphs, objects.values(), predicates.values())
    annotations.box_orders = tuple(filter(None, orders)) or ("xyxy", "xywh", "cxcywh")
    return annotations


def _is_line(source: Source, row: _Row) -> bool:
    """Whether the record is a scene graph line, whose box order is known."""
    if not (source.is_lines or (source.keys and b"\n" not in source.head.rstrip())):
        return False
    match row, row.get("relations") or row.get("relationships"):
        case {"file_name": _, "objects": [{"box": list()} as first, *_]}, relations:
            if not isinstance(relations, list) or not relations:
                return not isinstance(relations, str)
            is_named_otherwise = "label" not in first and _Record(first).key(_LABEL, str)
            end = (
                _Record(relations[0]).key(_ENDS["subject"])
                if isinstance(relations[0], dict)
                else None
            )
            is_position = end is not None and isinstance(relations[0].get("subject"), int)
            return not is_named_otherwise and (end == "subject" or is_position)
    return False


def _is_visual_genome(source: Source, row: _Row) -> bool:
    match row:
        case {"objects": [{"w": _}, *_]} if "image_id" in row or "id" in row:
            has_other_name = "filename" not in row and _Record(row).key(_FILE_NAME)
            return source.head.startswith(b"[") and not has_other_name
    return False


def _flattened(row: _Row) -> _Record:
    record = _Record(row)
    nested = record.take(_NESTED, dict)
    return _Record(row | nested) if nested else record


def _to_line(
    source: Source, record: _Record, objects: NameList, predicates: NameList, orders: set
) -> _Row:
    image_id, name = record.take(("imageid", "imgid", "id")), record.take(_FILE_NAME, str)
    if name is None and image_id is not None:
        name = f"{image_id}{'' if PurePath(str(image_id)).suffix else '.jpg'}"
    elif name is None:
        if not (match := re.fullmatch(r"(?i)(.+)\.json(\.gz)?", source.record or source.path.name)):
            raise SggError("it names no image; give it a `file_name`")
        name = f"{match[1]}.jpg"
    line: _Row = {"file_name": name, "image_id": plain_id(image_id)}
    if "frame" in record.rest and PurePath(name).suffix.lower() not in VIDEO_SUFFIXES:
        line["frame_number"] = record.take(["frame"])  # `frame` would make a video of the photo
    for side in ("width", "height"):
        line[side] = record.take((side, f"image{side}", f"img{side}"))
    if (entries := _take_objects(record)) is not None:
        line["objects"] = [_to_object(entry, objects, orders) for entry in entries]
    if (relations := record.take(_RELATIONS)) is not None:
        _add_relations(line, list(map(_from_triple, _rows(relations))), predicates)
    return record.rest | line


def _take_objects(record: _Record) -> list[_Record] | None:
    objects = record.take(_OBJECTS)
    if objects is None and record.key(_BOX_LISTS, list):
        objects = {"box": record.take(_BOX_LISTS)}
        for name, keys in _PARALLEL_LISTS.items():
            objects |= {name: record.take(keys, list)} if record.key(keys, list) else {}
    return None if objects is None else list(map(_Record, _rows(objects)))


def _rows(value: Any) -> list:
    """The entries of a list, of lists side by side, or of a mapping by id. Each may be in text."""
    if isinstance(value, str):
        try:
            value = msgspec.json.decode(value)
        except (msgspec.DecodeError, RecursionError) as error:
            raise SggError(f"the text {value[:40]!r} should be JSON: {error}") from None
    if isinstance(value, list):
        return value
    if not isinstance(value, dict):
        raise SggError(f"expected a list, not {value!r}")
    if all(isinstance(entry, dict) for entry in value.values()):
        return [{"id": key} | entry for key, entry in value.items()]
    lengths = {len(entry) if isinstance(entry, list) else None for entry in value.values()}
    if len(lengths) > 1 or None in lengths:
        raise SggError(f"{', '.join(value)} must be equally long lists")
    return [dict(zip(value, entries, strict=True)) for entries in zip(*value.values(), strict=True)]


def _take_box(entry: _Record) -> tuple[Any, str | None]:
    """The four numbers as written, and their order if the record states it."""
    if key := entry.key(_BOX, list):
        mode = entry.take(["bboxmode"], int)  # detectron2's
        stated = {0: "xyxy", 1: "xywh"}.get(mode, key[-4:])
        return entry.take([key]), stated if stated in ("xyxy", "xywh") else None
    parts = _Record(entry.take(_BOX)) if entry.key(_BOX, dict) else entry
    for keys, order in _BOX_PARTS.items():
        if all(parts.key([key]) for key in keys):
            return [parts.take([key]) for key in keys], order
    raise SggError(f"an object has no box, only the keys {', '.join(entry.rest)}")


def _to_object(entry: _Record, names: NameList, orders: set) -> _Row:
    box, order = _take_box(entry)
    orders.add(order)
    row = {"box": box, "score": _take_score(entry)}
    if (object_id := entry.take(("id", "objectid", "objid"))) is not None:
        row["id"] = object_id
    label = entry.take((*_LABEL, "categoryid", "classid", "labelid"))
    if isinstance(label, list) and label:
        label, row["other_names"] = label[0], label[1:] or None
    if label is None:  # R1-SGG's ids are like "person.1"
        label = match[1] if (match := re.fullmatch(r"(\D.*)\.\d+", str(object_id))) else ""
    return entry.rest | row | {"label": _name(label, names)}


def _take_score(entry: _Record) -> Any:
    """The score. A word, such as "high", is a further field instead."""
    score = entry.take(_SCORE)
    if isinstance(score, str) and not re.fullmatch(r"[-+.\deE ]+", score):
        entry.rest["confidence"], score = score, None
    return score


def _from_triple(entry: Any) -> _Record:
    match entry:
        case [int() as subject, int() as object_, str() as predicate] | [
            subject,
            str() as predicate,
            object_,
        ]:
            entry = {"subject": subject, "predicate": predicate, "object": object_}
        case list():
            raise SggError(f'write the relation {entry} as [subject, "predicate", object]')
    return _Record(entry)


def _add_relations(line: _Row, entries: list[_Record], names: NameList) -> None:
    objects = line.get("objects", [])
    relations = line["relations"] = []
    keys = set()
    for entry in entries:
        relation = {}
        for end, candidates in _ENDS.items():
            if (key := entry.key(candidates, int | float | str)) is None:
                raise SggError(f"a relation has no {end}, only the keys {', '.join(entry.rest)}")
            keys.add(key)
            relation[end] = entry.take([key])
        relation["predicate"] = _name(entry.take(_PREDICATE), names)
        relation["score"] = _take_score(entry)
        relations.append(entry.rest | relation)

    references = [relation[end] for relation in relations for end in _ENDS]
    ids, labels = ([row.get(key) for row in objects] for key in ("id", "label"))
    if references and all(end in labels and end not in ids for end in references):
        for relation in relations:
            for end in _ENDS:
                if labels.count(relation[end]) > 1:
                    raise SggError(f"several objects are {relation[end]!r}; refer to them by id")
                relation[end] = labels.index(relation[end])
        line[object_ids.KEY] = "position"
    elif any(key.endswith(("idx", "index")) for key in keys):
        line[object_ids.KEY] = "position"
    elif any(key.endswith("id") for key in keys) and ids and None not in ids:
        line[object_ids.KEY] = "id"


def _name(value: Any, names: NameList) -> Any:
    """The name that an id stands for. What is neither is left for the line's check."""
    key = int(value) if isinstance(value, float) and value.is_integer() else plain_id(value)
    if not isinstance(key, int) or (isinstance(value, str) and not names):
        return value
    if not names:
        raise SggError(
            f"ids such as {key} need their names: put {NAMES_FILE} beside it, with COCO's "
            f"`categories` and `rel_categories`, or name a file with {option('names')}"
        )
    return names[key]


@lru_cache(maxsize=1024)
def _plain_keys(keys: tuple[str, ...]) -> dict[str, str]:
    return {re.sub(r"[\W_]", "", key).lower(): key for key in reversed(keys)}
