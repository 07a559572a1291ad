"""COCO: boxes or captions, with or without SGG-Benchmark's `rel_annotations`."""

from pathlib import Path

from .. import coco_layout
from ..annotations import Annotations
from ..coco_layout import Category, Detections, encode_detections, encode_score, names_by_id
from ..fields import OpenRecord, to_rows
from ..source import Id, Source, plain_id
from ..writing import write_json

BOX_ORDER = "xywh"
HOLDS = {
    "object scores",
    "relation scores",
    "crowd flags",
    "numeric image ids",
    "category ids",
    "unused names",
    "objects with another's label and box",
}
_RELATION_KEYS = ("rel_annotations", "relationships", "relations")
_NO_RELATION = {"__background__", "__no_relation__"}


class _Relation(OpenRecord):
    subject_id: Id
    object_id: Id
    predicate_id: Id | None = None
    predicate: str | None = None
    image_id: Id | None = None
    id: Id | None = None
    score: float | None = None


RESERVED_KEYS = coco_layout.RESERVED_KEYS | {"relation": set(_Relation.__struct_encode_fields__)}
recognise = coco_layout.is_coco


def read(source: Source) -> Annotations:
    """Read the images, objects, captions and relations."""
    detections = Detections(source)
    listed = source.field("rel_categories", list[Category | str], [])
    numbered = [
        Category(n, entry) if isinstance(entry, str) else entry for n, entry in enumerate(listed, 1)
    ]
    predicates = names_by_id(source, numbered)
    _add_relations(source, detections, predicates, by_position=numbered != listed)
    categories = _sorted(detections.categories)
    annotations = source.annotations(
        [image.build() for image in detections.images.values()],
        categories.values(),
        [name for name in _sorted(predicates).values() if name not in _NO_RELATION],
        folders=["."] if source.path.name.startswith("_annotations") else [],
    )
    annotations.category_ids = {name: n for n, name in categories.items() if isinstance(n, int)}
    return annotations


def write(annotations: Annotations, path: Path) -> None:
    """Write one document, with the relations as `rel_annotations`."""
    vocabulary = annotations.vocabulary
    # Ids start at 1, because other tools take 0 for the background.
    category_ids = {name: n for n, name in enumerate(vocabulary.objects, 1)}
    if annotations.category_ids.keys() >= category_ids.keys():
        category_ids = {name: annotations.category_ids[name] for name in category_ids}
    document = encode_detections(annotations, category_ids)
    relations: list[dict] = []
    first_id = 1
    for image, graph in zip(document["images"], annotations.graphs, strict=True):
        fields = to_rows(graph.relation_fields, len(graph.pairs), RESERVED_KEYS["relation"])
        for row, (subject, object_) in enumerate((graph.pairs + first_id).tolist()):
            relations.append(
                {
                    "id": len(relations) + 1,
                    "image_id": image["id"],
                    "subject_id": subject,
                    "object_id": object_,
                    "predicate_id": vocabulary.predicate_ids[graph.predicates[row]] + 1,
                    **encode_score(graph.relation_scores, row),
                    **fields[row],
                }
            )
        first_id += len(graph.labels)
    predicates = [Category(n, name) for n, name in enumerate(vocabulary.predicates, 1)]
    write_json(document | {"rel_categories": predicates, "rel_annotations": relations}, path)


def _add_relations(
    source: Source, detections: Detections, predicates: dict[Id, str], by_position: bool
) -> None:
    for list_key in _RELATION_KEYS:
        if relations := list(source.items(list_key, _Relation)):
            break
    image_ids: dict[Id, Id] = {}
    if any(relation.image_id is None for relation in relations):
        image_ids = {name: key for key, rows in detections.rows_by_id.items() for name in rows}
    for position, relation in enumerate(relations):
        source.record = f"{list_key}[{position}]"
        if relation.id is not None:
            source.record += f" (id {relation.id})"
        subject, object_ = plain_id(relation.subject_id), plain_id(relation.object_id)
        key = (
            image_ids.get(subject, "") if relation.image_id is None else plain_id(relation.image_id)
        )
        if relation.predicate_id is None and relation.predicate is None:
            raise source.error("the key `predicate_id` is missing")
        predicate = relation.predicate
        if relation.predicate_id is not None:
            predicate = predicates.get(plain_id(relation.predicate_id), predicate)
        if predicate is None and by_position:  # then all the ids are probably off by one
            raise source.error(
                f"the predicate id {relation.predicate_id!r} is not among the "
                f"{len(predicates)} names of rel_categories, which are counted from 1"
            )
        if predicate is None or predicate in _NO_RELATION:
            message = f"no predicate has the id {relation.predicate_id!r}; the relation is left out"
            source.report("unknown-predicate", message)
        elif key not in detections.images:
            source.report("unknown-image", f"no image has the id {key!r}; the relation is left out")
        else:
            rows = detections.rows_by_id[key]
            detections.images[key].relate(
                rows.get(subject), predicate, rows.get(object_), relation.score, relation.further
            )


def _sorted(names: dict[Id, str]) -> dict[Id, str]:
    return dict(sorted(names.items(), key=lambda item: (isinstance(item[0], str), item[0])))
