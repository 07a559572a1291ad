"""Human-object interactions: HICO-DET and V-COCO, as Frederic Zhang's JSON files hold them."""

import msgspec

from ..annotations import Annotations
from ..builder import GraphBuilder, NameList, check_same_length
from ..source import Box, Record, Source

EXTENDS = ("coco",)
_FOLDERS = ["hico_20160224_det/images/{split}", "mscoco2014/train2014", "mscoco2014/val2014"]


class _Image(Record):
    boxes_h: list[Box]
    boxes_o: list[Box]
    verb: list[int]
    object: list[int]


class _NamedImage(_Image):
    verb: list[int] = msgspec.field(name="actions")
    object: list[int] = msgspec.field(name="objects")
    file_name: str


def recognise(source: Source) -> bool:
    """Whether the file has `filenames` and `verbs`, or V-COCO's `classes` and `objects`."""
    return source.keys >= {"filenames", "verbs"} or (
        source.keys >= {"annotations", "classes", "objects"} and "categories" not in source.keys
    )


def read(source: Source) -> Annotations:
    """Read the interactions, with an object for each distinct label and box."""
    key = "annotation" if "annotation" in source.keys else "annotations"
    origin = 1 if key == "annotation" else 0  # HICO-DET's pixels are inclusive and count from 1
    entries: list[_Image] | list[_NamedImage]
    if "filenames" in source.keys:
        entries, names = source.field(key, list[_Image]), source.field("filenames", list[str])
        verbs_key, ids_key = "verbs", "coco_image_id"
    else:  # his own V-COCO files
        entries = source.field(key, list[_NamedImage])
        names, verbs_key, ids_key = [entry.file_name for entry in entries], "classes", "images"
    objects = NameList(source, "object", source.field("objects", list[str]))
    verbs = NameList(source, "verb", source.field(verbs_key, list[str]))
    sizes = list(source.items("size", tuple[float, float])) or [(0, 0)] * len(names)
    ids: list[int | None] = [None] * len(names)
    ids = source.field(ids_key, list[int | None], ids)
    source.record = ""
    check_same_length(source, annotations=entries, filenames=names, size=sizes, **{ids_key: ids})

    def continuous(box: Box) -> Box:
        return (box[0] - origin, box[1] - origin, box[2], box[3])

    graphs = []
    for position, entry in enumerate(entries):
        source.record = f"{key}[{position}]"
        columns = {name: getattr(entry, name) for name in _Image.__struct_fields__}
        check_same_length(source, **columns)
        image = GraphBuilder(source, names[position], *sizes[position], ids[position])
        for human_box, object_box, verb, object_ in zip(*columns.values(), strict=True):
            image.relate(
                image.find_or_add("person", continuous(human_box)),
                verbs[verb],
                image.find_or_add(objects[object_], continuous(object_box)),
            )
        graphs.append(image.build())
    folders = [folder.format(split=source.split) for folder in _FOLDERS]
    return source.annotations(graphs, objects.values(), verbs.values(), folders)
