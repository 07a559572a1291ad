"""Between detectron2's dataset dicts and scene graphs."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from detectron2.data import MetadataCatalog
from detectron2.structures import BoxMode

from ..errors import InputError, SggError
from ..formats.annotations import Annotations
from ..formats.box_orders import wrong_order
from ..formats.box_units import are_fractions, require_pixel_boxes
from ..formats.photos import read_header
from ..graph import SceneGraph, Vocabulary

DatasetDict = dict[str, Any]

_FORMAT = "detectron2"
_GRAPH_KEYS = {"file_name", "image_id", "width", "height", "annotations", "relations", "regions"}
_MISNAMED_RELATIONS = {"relation", "relationships", "rels", "rel_annotations", "triplets", "edges"}
_ABSOLUTE_MODES = {BoxMode.XYXY_REL: BoxMode.XYXY_ABS, BoxMode.XYWH_REL: BoxMode.XYWH_ABS}


def from_dataset_dicts(name: str, load: Callable[[], Iterable[DatasetDict]]) -> Annotations:
    """The graphs of a plainly registered dataset. An error names the dataset and the record."""
    records = list(load())  # first, since `register_coco_instances` sets the metadata as it loads
    metadata, source = MetadataCatalog.get(name), f"dataset {name!r}"
    try:
        vocabulary = Vocabulary(metadata.thing_classes, metadata.get("predicate_classes") or ())
    except (AttributeError, TypeError, SggError) as error:
        raise InputError(source, f"its metadata must list the class names: {error}") from error
    annotations = Annotations(Path(source), _FORMAT, [], vocabulary, [Path.cwd()])
    for position, record in enumerate(records):
        try:
            annotations.graphs.append(_to_graph(record, vocabulary))
        except (KeyError, AttributeError, TypeError, ValueError, InputError) as error:
            problem = f"the key {error} is missing" if isinstance(error, KeyError) else str(error)
            file_name = record.get("file_name") if isinstance(record, dict) else "not a dict"
            raise InputError(source, problem, f"record {position} ({file_name})") from error
    if metadata.get("box_units") == "pixels":
        annotations.box_units = "pixels"
    else:
        _require_pixels(annotations)
    return annotations


def to_dataset_dicts(name: str, annotations: Annotations) -> list[DatasetDict]:
    """A dict for each graph, with the keys that `register_scene_graphs` describes."""
    image_ids: Sequence[Any] = [graph.image_id for graph in annotations.graphs]
    if set(map(type, image_ids)) not in ({int}, {str}) or len(set(image_ids)) < len(image_ids):
        image_ids = range(len(image_ids))  # COCO evaluation needs distinct ids of one type
    records = []
    object_ids = annotations.vocabulary.object_ids
    predicate_ids, mode = annotations.vocabulary.predicate_ids, BoxMode.XYXY_ABS
    for image_id, graph in zip(image_ids, annotations.graphs, strict=True):
        if "" in graph.labels:
            raise InputError(annotations.path, "a box has no label", f"image {graph.file_name}")
        width, height = graph.size_or_extent()
        crowds = [False] * len(graph.labels) if graph.is_crowd is None else graph.is_crowd.tolist()
        objects = zip(graph.boxes.tolist(), graph.labels, map(int, crowds), strict=True)
        relations = zip(graph.pairs.tolist(), graph.predicates, strict=True)
        regions = zip(graph.caption_boxes.tolist(), graph.captions, strict=True)
        record = {
            "file_name": str(annotations.image_path(graph) or graph.file_name),
            "image_id": image_id,
            "dataset": name,
            "graph_name": graph.file_name,
            "width": width,
            "height": height,
            "annotations": [
                {"bbox": box, "bbox_mode": mode, "category_id": object_ids[label], "iscrowd": crowd}
                for box, label, crowd in objects
            ],
            "relations": [(s, predicate_ids[predicate], o) for (s, o), predicate in relations],
            "regions": [{"bbox": box, "caption": caption} for box, caption in regions],
        }
        records.append(graph.image_fields | record if annotations.format == _FORMAT else record)
    return records


def xyxy_boxes(entries: Sequence[DatasetDict], record: DatasetDict) -> np.ndarray:
    """(N, 4) corners in pixels of a record's annotations or regions, from any `bbox_mode`."""
    boxes = np.empty((len(entries), 4))
    modes = [entry.get("bbox_mode", BoxMode.XYXY_ABS) for entry in entries]
    for mode in map(BoxMode, set(modes)):
        rows = [row for row, row_mode in enumerate(modes) if row_mode == mode]
        numbers = np.array([entries[row]["bbox"] for row in rows], float)
        length = 5 if mode == BoxMode.XYWHA_ABS else 4
        if numbers.shape[1:] != (length,) or not np.isfinite(numbers).all():
            raise ValueError(f"a 'bbox' in {mode.name} must be {length} finite numbers")
        if mode in _ABSOLUTE_MODES:  # `BoxMode.convert` knows no image size
            size = record.get("width"), record.get("height")
            numbers *= (size if all(size) else read_header(Path(record["file_name"])).size) * 2
        boxes[rows] = BoxMode.convert(numbers, _ABSOLUTE_MODES.get(mode, mode), BoxMode.XYXY_ABS)
    return boxes


def _require_pixels(annotations: Annotations) -> None:
    """Refuse boxes that are not what their `bbox_mode` says.

    They are not converted, since other readers of the dicts would still get them as they are.
    """
    graphs, source = annotations.graphs, annotations.path
    remedy = 'Correct their bbox_mode, or set box_units="pixels" in the metadata if they are right'
    for position, graph in enumerate(graphs):
        if are_fractions(graph.boxes):
            problem = f"the boxes seem to be fractions from 0 to 1. {remedy}"
            raise InputError(source, problem, f"record {position} ({graph.file_name})")
    if wrong_order(graphs, "xyxy"):
        raise InputError(source, f"many boxes are inverted or outside their image. {remedy}")
    sizes = [
        (graph.width, graph.height)
        if graph.width and graph.height
        else annotations.photo_size(graph) or (np.inf, np.inf)
        for graph in graphs
    ]
    try:
        require_pixel_boxes(str(source), [graph.boxes for graph in graphs], sizes)
    except SggError as error:
        raise SggError(f"{error}. {remedy}") from error


def _to_graph(record: DatasetDict, vocabulary: Vocabulary) -> SceneGraph:
    objects, regions = record.get("annotations", []), record.get("regions", [])
    relations = np.asarray(record.get("relations", ()))
    if relations.size and relations.shape[1:] != (3,):
        raise ValueError('"relations" must list (subject, predicate, object) ids')
    if relations.size and not vocabulary.predicates:
        raise ValueError('it has "relations", but the metadata has no predicate_classes')
    misnamed = record.keys() & _MISNAMED_RELATIONS
    if misnamed and vocabulary.predicates and "relations" not in record:
        raise ValueError(f'it has "{min(misnamed)}", but only the key "relations" is read')
    if not all("bbox_mode" in entry for entry in objects):  # only regions have a default
        raise KeyError("bbox_mode")
    relations = relations.reshape(-1, 3)
    classes = np.array([entry["category_id"] for entry in objects])
    classes = _ids(classes, "category_id", len(vocabulary.objects), "thing_classes")
    predicates = _ids(relations[:, 1], "predicate", len(vocabulary.predicates), "predicate_classes")
    is_crowd = np.array([entry.get("iscrowd", 0) for entry in objects], bool)
    image_id = record.get("image_id")
    return SceneGraph(
        file_name=str(record["file_name"]),
        width=int(record.get("width") or 0) or None,
        height=int(record.get("height") or 0) or None,
        boxes=xyxy_boxes(objects, record),
        labels=[vocabulary.objects[class_] for class_ in classes.tolist()],
        pairs=_ids(relations[:, ::2], "subject or object", len(objects), "annotations"),
        predicates=[vocabulary.predicates[predicate] for predicate in predicates.tolist()],
        is_crowd=is_crowd if is_crowd.any() else None,
        caption_boxes=xyxy_boxes(regions, record),
        captions=[region["caption"] for region in regions],
        image_id=image_id.item() if isinstance(image_id, np.generic) else image_id,
        image_fields={key: value for key, value in record.items() if key not in _GRAPH_KEYS},
    )


def _ids(values: np.ndarray, kind: str, count: int, listing: str) -> np.ndarray:
    if values.dtype.kind not in "iuf":
        raise ValueError(f"each {kind} must be a number: a position in {listing}")
    if (wrong := values[(values < 0) | (values >= count) | (values % 1 != 0)]).size:
        raise ValueError(f"the {kind} {wrong[0]} is not a position in its {count} {listing}")
    return values.astype(np.int64)
