"""Human-object interactions in the `hoi_annotation` layout of PPDM, QPIC and their successors."""

import re

from ...files import PathName
from ..annotations import Annotations
from ..builder import GraphBuilder, option
from ..fields import OpenRecord
from ..name_lists import BUILT_IN, read_names
from ..source import NAMES_FILE, Box, Record, Source

BOX_ORDER = "xyxy"
EXTENDS = ("coco_results", "jsonl", "generic_json")
_FOLDERS = [f"../images/{name}" for name in ("train2015", "test2015", "train2014", "val2014")]
_NO_OBJECT = -1


class _Object(Record):
    bbox: Box
    category_id: int
    score: float | None = None


class _Interaction(Record):
    subject_id: int
    object_id: int
    category_id: int
    score: float | None = None


class _Image(OpenRecord):
    file_name: str
    annotations: list[_Object]
    hoi_annotation: list[_Interaction]
    width: float | None = None
    height: float | None = None


def recognise(source: Source) -> bool:
    """Whether the entries have `hoi_annotation`."""
    return any("hoi_annotation" in row for row in source.first_rows)


def read(source: Source, names: PathName | None = None) -> Annotations:
    """Read the entries. `names` is "hico", "vcoco" or a file, if this one does not show it."""
    entries = [(entry, source.record) for entry in source.rows(_Image)]
    names = names or source.beside(NAMES_FILE) or _dataset(source, [row[0] for row in entries])
    objects, verbs = read_names(source, names)
    origin = 1 if str(names).lower() == "hico" else 0  # its pixels are inclusive and count from 1
    graphs, objectless = [], 0
    for entry, source.record in entries:
        image = GraphBuilder(source, entry.file_name, entry.width, entry.height)
        image.fields = entry.further
        for object_ in entry.annotations:
            x1, y1, x2, y2 = object_.bbox
            box = (x1 - origin, y1 - origin, x2, y2)
            image.add(objects[object_.category_id], box, score=object_.score)
        for action in entry.hoi_annotation:
            verb = verbs[action.category_id]
            if action.object_id == _NO_OBJECT:
                objectless += 1
            else:
                image.relate(action.subject_id, verb, action.object_id, action.score)
        graphs.append(image.build())
    if objectless:
        source.notes.append(f"{objectless:,} actions without an object are left out")
    return source.annotations(graphs, objects.values(), verbs.values(), _FOLDERS)


def _dataset(source: Source, entries: list[_Image]) -> str:
    """Which of the two datasets the photos' names, the file's name or else the verbs point to."""
    for name in [entry.file_name for entry in entries[:1]] + [source.name.name]:
        if match := re.search("hico|v-?coco|coco_(train|val)2014", name.lower()):
            dataset = "hico" if match[0] == "hico" else "vcoco"
            source.notes.append(f"ids have the built-in {dataset} names")
            return dataset
    verbs = {action.category_id for entry in entries for action in entry.hoi_annotation}
    remedy = f"say hico or vcoco, or name a file like {NAMES_FILE}, with {option('names')}"
    if verbs <= BUILT_IN["hico"][1].keys() and not verbs <= BUILT_IN["vcoco"][1].keys():
        source.report("assumed-names", f"the verb ids fit only HICO-DET's; if not, {remedy}")
        return "hico"
    raise source.error(f"holds only ids, and does not show whose they are; {remedy}")
