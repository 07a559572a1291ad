"""RelTR's layout: a COCO file for each split, and `rel.json` with the relations of all."""

from ..annotations import Annotations
from ..builder import NameList, choose_splits
from ..coco_layout import Detections, is_coco
from ..source import Source, plain_id

EXTENDS = ("coco",)
_SPLITS = ("train", "val", "test")


def recognise(source: Source) -> bool:
    """Whether the file is `rel.json`, or a split's COCO file beside one."""
    if is_coco(source):
        return (
            source.name.stem.lower() in _SPLITS
            and "rel_annotations" not in source.keys
            and source.beside("rel.json") is not None
        )
    return "rel_categories" in source.keys and not source.keys.isdisjoint(_SPLITS)


def read(source: Source, split: str | None = None) -> Annotations:
    """Read `rel.json`, or one split's COCO file."""
    relations = source.companion("the relations", "rel.json") if is_coco(source) else source
    if relations is not source:
        split = split or source.name.stem.lower()
    predicates = NameList(relations, "predicate", relations.field("rel_categories", list[str]))
    triplets = {
        name: relations.field(name, dict[str, list[tuple[int, int, int]]])
        for name in _SPLITS
        if name in relations.keys
    }
    graphs = []
    objects: list[str] = []
    for name in choose_splits(
        source, split, {name: len(images) for name, images in triplets.items()}
    ):
        coco = source.companion(f"the boxes of {name}", f"{name}.json")
        detections = Detections(coco)
        for key, image_triplets in triplets[name].items():
            relations.record = f"{name}[{key!r}]"
            if (image := detections.images.get(plain_id(key))) is None:
                message = f"{coco.path.name} has no such image; its relations are left out"
                relations.report("unknown-image", message, len(image_triplets))
                continue
            rows = dict(enumerate(detections.rows_by_position[plain_id(key)]))
            for subject, object_, predicate in image_triplets:
                image.relate(rows.get(subject), predicates[predicate], rows.get(object_))
        graphs += [image.build() for image in detections.images.values()]
        objects += detections.categories.values()
    return source.annotations(graphs, objects, predicates.values())
