"""GQA's scene graphs."""

import sys

from ..annotations import Annotations
from ..builder import GraphBuilder, from_xywh
from ..fields import OpenRecord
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
    attributes: list[str] | None = None
    relations: tuple[_Relation, ...] | dict[str, _Relation] = ()
    relationships: tuple[_Relation, ...] = ()


class _Image(OpenRecord):
    objects: dict[str, _Object]
    width: float | None = None
    height: float | None = None


def recognise(source: Source) -> bool:
    """Whether the file maps image ids to `objects` with a size."""
    return (
        bool(source.keys)
        and source.keys.isdisjoint({"file_name", "images"})
        and "objects" in source.inner_keys
        and not source.inner_keys.isdisjoint({"width", "w"})
    )


def read(source: Source) -> Annotations:
    """Read the graphs. Each object lists the relations of which it is the subject."""
    graphs = []
    for key, entry in source.records(_Image):
        image_id = plain_id(key)
        image = GraphBuilder(source, f"{image_id}.jpg", entry.width, entry.height, image_id)
        image.fields = entry.further
        rows = {object_id: row for row, object_id in enumerate(entry.objects)}
        for object_ in entry.objects.values():
            box = from_xywh(object_.x, object_.y, object_.w, object_.h)
            fields = None if object_.attributes is None else {"attributes": object_.attributes}
            image.add(sys.intern(object_.name), box, fields=fields)
        for row, object_ in enumerate(entry.objects.values()):
            relations = object_.relations or object_.relationships
            for relation in relations.values() if isinstance(relations, dict) else relations:
                image.relate(row, sys.intern(relation.name), rows.get(str(relation.object)))
        graphs.append(image.build())
    return source.annotations(graphs, folders=["../images"])
