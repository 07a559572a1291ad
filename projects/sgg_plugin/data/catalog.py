"""Scene graph datasets in detectron2's `DatasetCatalog` and `MetadataCatalog`."""

import os
from collections.abc import Callable, Sequence
from functools import partial, reduce
from operator import or_
from typing import Any

import numpy as np
from detectron2.data import DatasetCatalog, MetadataCatalog
from detectron2.data.catalog import Metadata
from detectron2.structures import BoxMode
from detectron2.utils.file_io import PathManager

from .. import formats
from ..errors import InputError, SggError
from ..formats.annotations import Annotations
from ..graph import SceneGraph, Vocabulary
from ..graph.frequencies import count_outcomes

DatasetNames = str | Sequence[str]


class _Dataset:
    """Annotations, read once for each dataset root, and checked against their images once those
    are needed."""

    def __init__(self, name: str, load: Callable[[], Annotations]) -> None:
        self.name, self._load = name, load
        self._loaded: dict[str | None, tuple[Annotations, bool]] = {}

    def annotations(self, check_sizes: bool = False) -> Annotations:
        root = os.environ.get("DETECTRON2_DATASETS")
        annotations, checked = self._loaded.get(root) or (self._load(), False)
        if check_sizes and not checked:
            annotations, checked = formats.repair_sizes(annotations), True
        self._loaded[root] = annotations, checked
        return annotations

    def dicts(self, check_sizes: bool = True) -> list[dict[str, Any]]:
        annotations = self.annotations(check_sizes)
        records = _dataset_dicts(self.name, annotations)
        return [each for each in records if each["graph_name"] not in annotations.unusable]


_DATASETS: dict[str, _Dataset] = {}


def register_scene_graphs(
    name: str, source: str | os.PathLike[str] | Callable[[], Annotations], **read_options: Any
) -> None:
    """Register an annotation file of any format, or a function that loads one. Reads nothing.

    The metadata has `thing_classes`, `predicate_classes` and `vocabulary`. Beside detectron2's
    usual keys, each dataset dict has "relations" as (subject, predicate, object) ids, "regions",
    "graph_name" (the image's name in the annotations) and "dataset".
    """
    if name in DatasetCatalog:
        raise SggError(f"a dataset named {name!r} is already registered")
    load = source if callable(source) else partial(formats.read_annotations, source, **read_options)
    _DATASETS[name] = _Dataset(name, load)
    DatasetCatalog.register(name, _DATASETS[name].dicts)
    MetadataCatalog[name] = _LazyMetadata(**MetadataCatalog.get(name).as_dict())


def as_names(datasets: DatasetNames) -> list[str]:
    """One or several datasets as registered names. A file is registered under its own path."""
    names = [datasets] if isinstance(datasets, str) else list(datasets)
    for name in names:
        if name not in _DATASETS:
            if not os.path.exists(name):
                known = ", ".join(sorted(_DATASETS))
                raise SggError(f"{name!r} is neither a file nor a scene graph dataset ({known})")
            register_scene_graphs(name, name)
    return names


def load_annotations(name: str) -> Annotations:
    """A dataset's graphs, read once."""
    return _DATASETS[as_names(name)[0]].annotations()


def dataset_vocabulary(names: DatasetNames) -> Vocabulary:
    return reduce(or_, (load_annotations(name).vocabulary for name in as_names(names)))


def count_classes(names: DatasetNames) -> int:
    return len(dataset_vocabulary(names).objects)


def count_relations(names: DatasetNames, overlapping_only: bool = False) -> np.ndarray:
    """The datasets' `count_outcomes`, in `dataset_vocabulary`'s ids."""
    graphs = (graph for name in as_names(names) for graph in load_annotations(name).graphs)
    return count_outcomes(graphs, dataset_vocabulary(names), overlapping_only)


def load_dataset_dicts(
    names: DatasetNames, need_images: bool = True, filter_empty: bool = False
) -> list[dict[str, Any]]:
    """The dicts for a data loader. Datasets may differ in vocabulary.

    Args:
        need_images: find missing images and wrong sizes now, and not hours into training.
        filter_empty: leave out images without boxes or regions.
    """
    records = []
    for name in as_names(names):
        loaded = _DATASETS[name].dicts(check_sizes=need_images)
        if need_images:
            _require_images(load_annotations(name), loaded)
        records += [
            each for each in loaded if not filter_empty or each["annotations"] or each["regions"]
        ]
    if not records:
        raise SggError(f"there is no annotated image in {', '.join(as_names(names))}")
    return records


def _require_images(annotations: Annotations, records: list[dict[str, Any]]) -> None:
    missing = [each["graph_name"] for each in records if not PathManager.isfile(each["file_name"])]
    if missing:
        folders = ", ".join(map(str, annotations.image_folders))
        problem = f"{len(missing):,} of {len(records):,} images are missing; looked in {folders}"
        raise InputError(annotations.path, problem, f"image {missing[0]}")


class _LazyMetadata(Metadata):
    """Class names come from the file, so they are read when first asked for."""

    evaluator_type = "coco"

    @property
    def vocabulary(self) -> Vocabulary:
        return load_annotations(self.name).vocabulary

    @property
    def thing_classes(self) -> list[str]:
        return list(self.vocabulary.objects)

    @property
    def predicate_classes(self) -> list[str]:
        return list(self.vocabulary.predicates)

    def all_dicts(self) -> list[dict[str, Any]]:
        """What a score must cover: the dataset's dicts, and those of its unusable images."""
        return _dataset_dicts(self.name, _DATASETS[self.name].annotations(check_sizes=True))

    def count_relations(self, overlapping_only: bool) -> np.ndarray:
        return count_relations(self.name, overlapping_only)


def _dataset_dicts(name: str, annotations: Annotations) -> list[dict[str, Any]]:
    if unlabelled := next((it for it in annotations.graphs if "" in it.labels), None):
        raise InputError(annotations.path, "a box has no label", f"image {unlabelled.file_name}")
    image_ids: Sequence[Any] = [graph.image_id for graph in annotations.graphs]
    if set(map(type, image_ids)) != {int} or len(set(image_ids)) < len(image_ids):
        image_ids = range(len(image_ids))  # COCO evaluation needs distinct numbers
    return [
        {
            "file_name": str(annotations.image_path(graph) or graph.file_name),
            "image_id": image_id,
            "dataset": name,
            **_record(graph, annotations.vocabulary),
        }
        for image_id, graph in zip(image_ids, annotations.graphs, strict=True)
    ]


def _record(graph: SceneGraph, vocabulary: Vocabulary) -> dict[str, Any]:
    width, height = graph.size_or_extent()
    crowds = [False] * len(graph.labels) if graph.is_crowd is None else graph.is_crowd.tolist()
    object_ids, predicate_ids = vocabulary.object_ids, vocabulary.predicate_ids
    mode = BoxMode.XYXY_ABS
    return {
        "graph_name": graph.file_name,
        "width": width,
        "height": height,
        "annotations": [
            {
                "bbox": box,
                "bbox_mode": mode,
                "category_id": object_ids[label],
                "iscrowd": int(crowd),
            }
            for box, label, crowd in zip(graph.boxes.tolist(), graph.labels, crowds, strict=True)
        ],
        "relations": [
            (subject, predicate_ids[name], object_)
            for (subject, object_), name in zip(graph.pairs.tolist(), graph.predicates, strict=True)
        ],
        "regions": [
            {"bbox": box, "caption": caption}
            for box, caption in zip(graph.caption_boxes.tolist(), graph.captions, strict=True)
        ],
    }
