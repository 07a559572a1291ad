"""GQA's scene graphs."""

import sys

from .annotations import Annotations
from .builder import GraphBuilder, from_xywh
from .source import Id, Record, Source, plain_id


class _Relation(Record):
    name: str
    object: Id


class _Object(Record):
    name: str
    x: float
    y: float
    w: float
    h: float
    attributes: tuple[str, ...] = ()
    relations: tuple[_Relation, ...] | dict[str, _Relation] = ()


class _Image(Record):
    objects: dict[str, _Object]
    width: float | None = None
    height: float | None = None


def recognise(source: Source) -> bool:
    return (
        bool(source.keys)
        and source.keys.isdisjoint({"file_name", "images"})
        and "objects" in source.inner_keys
        and not source.inner_keys.isdisjoint({"width", "w"})
    )


def read(source: Source) -> Annotations:
    graphs, attributes = [], 0
    for key, entry in source.records(_Image):
        image_id = plain_id(key)
        image = GraphBuilder(source, f"{image_id}.jpg", entry.width, entry.height, image_id)
        rows = {
            name: image.add(sys.intern(each.name), from_xywh(each.x, each.y, each.w, each.h))
            for name, each in entry.objects.items()
        }
        for name, each in entry.objects.items():
            attributes += len(each.attributes)
            listed = each.relations.values() if isinstance(each.relations, dict) else each.relations
            for relation in listed:
                image.relate(rows[name], sys.intern(relation.name), rows.get(str(relation.object)))
        graphs.append(image.build())
    source.note_unread(attributes, "attributes")
    return source.annotations(graphs, folders=["../images"])
