"""GQA's scene graphs."""

import sys

from ..annotations import Annotations
from ..builder import GraphBuilder, from_xywh
from ..source import Id, Record, Source, plain_id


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
            object_id: image.add(
                sys.intern(object_.name), from_xywh(object_.x, object_.y, object_.w, object_.h)
            )
            for object_id, object_ in entry.objects.items()
        }
        for object_id, object_ in entry.objects.items():
            attributes += len(object_.attributes)
            relations = (
                object_.relations.values()
                if isinstance(object_.relations, dict)
                else object_.relations
            )
            for relation in relations:
                image.relate(
                    rows[object_id], sys.intern(relation.name), rows.get(str(relation.object))
                )
        graphs.append(image.build())
    source.note_unread(attributes, "attributes")
    return source.annotations(graphs, folders=["../images"])
