"""sgbench's predictions: ranked triplets, whose ids are those of a PSG file."""

from ..annotations import Annotations
from ..builder import GraphBuilder, NameList, check_same_length, option
from ..source import Box, Id, Record, Source, plain_id

_Triplet = tuple[int, int, int]  # subject, object, predicate


class _Instance(Record):
    category: int
    bbox: Box


class _Image(Record):
    id: Id
    triplets: list[_Triplet]
    ng_triplets: list[_Triplet] | None = None
    annotation: list[_Instance] | None = None  # what its parser reads; its README has the lists
    bboxes: tuple[Box, ...] = ()
    categories: tuple[int, ...] = ()
    seg_filename: str | None = None


def recognise(source: Source) -> bool:
    """Whether the file has `version` and `images`, and is not COCO's."""
    return source.keys >= {"version", "images"} and source.keys.isdisjoint(
        {"annotations", "categories"}
    )


def read(source: Source) -> Annotations:
    """Read the rankings. The triplet at rank r gets the score 1 / r."""
    if (version := source.field("version", int)) != 1:
        raise source.error(f"only version 1 is known, not {version}")
    source.record = ""
    if not (dataset := source.dataset) or not dataset.name_lists.predicates:
        raise source.error(
            "its ids count in the name lists of the annotations that it was made for, such as "
            f"psg.json; name that file as the truth, or with {option('dataset')}"
        )
    objects = NameList(source, "category", dataset.name_lists.objects)
    predicates = NameList(source, "predicate", dataset.name_lists.predicates)
    true_graphs = {graph.image_id: graph for graph in dataset.graphs}
    entries = list(source.items("images", _Image, required=True))
    source.record = ""
    if masked := sum(entry.seg_filename is not None for entry in entries):
        source.report("unread-masks", "masks are not read; only the boxes count", masked)
    if not (uses_ng := all(map(_rankings_agree, entries))):
        source.report(
            "two-rankings", "ng_triplets contradict the order of triplets, and are not read"
        )

    graphs = []
    for position, entry in enumerate(entries):
        source.record = f"images[{position}]"
        true = true_graphs.get(key := plain_id(entry.id))
        # Without a size, boxes in other pixels than the dataset's are found out, not trusted.
        image = GraphBuilder(source, true.file_name if true else str(key), image_id=key)
        if entry.annotation is None:
            check_same_length(source, bboxes=entry.bboxes, categories=entry.categories)
        for instance in entry.annotation or map(_Instance, entry.categories, entry.bboxes):
            image.add(objects[instance.category], instance.bbox)
        unconstrained = entry.ng_triplets if uses_ng and entry.ng_triplets else []
        ranking = dict.fromkeys(unconstrained + entry.triplets)
        for rank, (subject, object_, predicate) in enumerate(ranking, 1):
            image.relate(subject, predicates[predicate], object_, 1 / rank)
        graphs.append(image.build())
    folders = map(str, dataset.image_folders)
    return source.annotations(graphs, objects.values(), predicates.values(), folders)


def _rankings_agree(entry: _Image) -> bool:
    """Whether `ng_triplets` can go first without changing the graph constraint's list."""
    if not entry.ng_triplets:
        return True
    own, joint = _constrained(entry.triplets), _constrained(entry.ng_triplets + entry.triplets)
    return joint[: len(own)] == own


def _constrained(triplets: list[_Triplet]) -> list[_Triplet]:
    firsts: dict[tuple[int, int], _Triplet] = {}
    for triplet in triplets:
        firsts.setdefault(triplet[:2], triplet)
    return list(firsts.values())
