"""Lists of [path, {objs, rels}], in which cuts of Visual Genome for bottom-up attention come."""

import os

from ..annotations import Annotations
from ..builder import GraphBuilder, NameList
from ..source import Box, Record, Source, plain_id


class _Object(Record):
    cls: int
    bbox: Box


class _Relation(Record):
    sub: int
    obj: int
    pred: list[int] | int


class _Image(Record):
    objs: list[_Object]
    rels: list[_Relation]


def recognise(source: Source) -> bool:
    """Whether the entries have `objs` with `rels` or `cls`."""
    return source.inner_keys >= {"objs", "rels"} or source.inner_keys >= {"objs", "cls"}


def read(source: Source) -> Annotations:
    """Read the list, with the names in `objects.json` and `predicates.json`."""
    objects, predicates = (
        NameList(source, kind, source.companion(f"the {kind} names", f"{kind}s.json").as_names())
        for kind in ("object", "predicate")
    )
    graphs = []
    for position, (path, entry) in source.records(tuple[str | None, _Image | None]):
        if path is None:
            source.report(
                "unnamed-image", "the entry names no photo; it stays, with a made-up name"
            )
        name = os.path.basename(path) if path else f"unnamed-{position}"
        image = GraphBuilder(source, name, image_id=plain_id(os.path.splitext(name)[0]))
        for object_ in entry.objs if entry else []:
            image.add(objects[object_.cls], object_.bbox)
        for relation in entry.rels if entry else []:
            for predicate in relation.pred if isinstance(relation.pred, list) else [relation.pred]:
                image.relate(relation.sub, predicates[predicate], relation.obj)
        graphs.append(image.build())
    return source.annotations(
        graphs, objects.values(), predicates.values(), ["VG_100K", "VG_100K_2"]
    )
