"""Scene graph datasets in detectron2's `DatasetCatalog` and `MetadataCatalog`."""

import os
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from difflib import get_close_matches
from functools import partial, reduce
from operator import or_
from typing import Any

import numpy as np
from detectron2.data import DatasetCatalog, MetadataCatalog
from detectron2.data.catalog import Metadata
from detectron2.utils.file_io import PathManager

from ..errors import InputError, SggError
from ..formats import Annotations, read_annotations, repair_sizes
from ..graph import Vocabulary
from ..graph.frequencies import count_triplets
from .dicts import DatasetDict, from_dataset_dicts, to_dataset_dicts
from .resampling import bi_level_resampling

DatasetNames = str | Sequence[str]


class _GraphLoader:
    """A catalog entry that keeps its graphs. It reads them once for each dataset root."""

    def __init__(self, name: str, load: Callable[..., Annotations]) -> None:
        self.name, self._load = name, load
        self._cache: dict[str | None, tuple[Annotations, bool]] = {}

    def __call__(self, check_photos: bool = True) -> list[DatasetDict]:
        annotations = self.annotations(check_photos)
        records = to_dataset_dicts(self.name, annotations)
        return [record for record in records if record["graph_name"] not in annotations.unusable]

    def annotations(self, check_photos: bool) -> Annotations:
        root = os.environ.get("DETECTRON2_DATASETS")
        annotations, is_checked = self._cache.get(root) or (self._load(), False)
        if check_photos and not is_checked:
            annotations, is_checked = repair_sizes(annotations), True
        self._cache[root] = annotations, is_checked
        return annotations

    def without_photos(self) -> Annotations:
        if "images" in getattr(self._load, "keywords", ()):  # it reads a file
            with suppress(InputError):  # some files can only be read with their photos' sizes
                return self._load(images=[])
        return self.annotations(check_photos=False)


class _LazyMetadata(Metadata):
    """Class names come from the file, so they are read when first asked for."""

    evaluator_type = "coco"
    thing_classes = property(lambda self: list(dataset_vocabulary(self.name).objects))
    predicate_classes = property(lambda self: list(dataset_vocabulary(self.name).predicates))


def register_scene_graphs(
    name: str, source: str | os.PathLike[str] | Callable[[], Annotations], **read_options: Any
) -> None:
    """Register an annotation file of any format, or a function that loads one. Reads nothing.

    The metadata has `thing_classes` and `predicate_classes`. Beside detectron2's usual keys, each
    dataset dict has "relations" as (subject, predicate, object) ids, "regions", "graph_name" (the
    image's name in the annotations) and "dataset".
    """
    if name in DatasetCatalog:
        raise SggError(f"a dataset named {name!r} is already registered")
    read_options = {"images": None, **read_options}
    load = source if callable(source) else partial(read_annotations, source, **read_options)
    DatasetCatalog.register(name, _GraphLoader(name, load))
    MetadataCatalog[name] = _LazyMetadata(**MetadataCatalog.get(name).as_dict())


def register_derived(
    dataset: str, suffix: str, derive: Callable[[Annotations], Annotations]
) -> str:
    """Register a function of a dataset, once, and return its name.

    Configs call this at each mention of the name, so `suffix` must tell functions apart.
    """
    name = f"{dataset}_{suffix}"
    if name not in DatasetCatalog:
        register_scene_graphs(name, lambda: derive(load_annotations(dataset)))
    return name


def as_names(datasets: DatasetNames) -> list[str]:
    """One or several datasets as a list of names."""
    return [datasets] if isinstance(datasets, str) else list(datasets)


def load_annotations(name: str, check_photos: bool = False) -> Annotations:
    """The graphs of a registered dataset or of a file, read once.

    Args:
        check_photos: fit sizes and boxes to the photos, and list the unusable ones.
    """
    return _graph_loader(as_names(name)[0]).annotations(check_photos)


def load_without_photos(name: str) -> Annotations:
    """A dataset's file as `sgg evaluate` reads it, with no box fitted to a photo."""
    return _graph_loader(name).without_photos()


def dataset_vocabulary(names: DatasetNames) -> Vocabulary:
    """The first dataset's object and predicate names, followed by the others' new ones."""
    return reduce(or_, (load_annotations(name).vocabulary for name in as_names(names)))


def dataset_captions(names: DatasetNames) -> list[str]:
    """The captions of all the datasets' images."""
    graphs = (graph for name in as_names(names) for graph in load_annotations(name).graphs)
    return [caption for graph in graphs for caption in graph.captions]


def count_classes(names: DatasetNames) -> int:
    """The number of object classes in the datasets together."""
    return len(dataset_vocabulary(names).objects)


def count_relations(names: DatasetNames, overlapping_only: bool = False) -> np.ndarray:
    """The datasets' `count_triplets`, in `dataset_vocabulary`'s ids."""
    graphs = (graph for name in as_names(names) for graph in load_annotations(name).graphs)
    counts = count_triplets(graphs, dataset_vocabulary(names), overlapping_only)
    if not len(counts):
        raise SggError(
            f"there is no relation to learn from in {', '.join(as_names(names))}. Dataset dicts "
            'list them under "relations", with predicate_classes in the metadata'
        )
    return counts


def count_predicates(names: DatasetNames) -> dict[str, int]:
    """Each predicate's number of relations in the datasets together."""
    graphs = (graph for name in as_names(names) for graph in load_annotations(name).graphs)
    counts = Counter(predicate for graph in graphs for predicate in graph.predicates)
    return {predicate: counts[predicate] for predicate in dataset_vocabulary(names).predicates}


def load_dataset_dicts(
    names: DatasetNames,
    need_images: bool = True,
    filter_empty: bool = False,
    resample_below: float = 0.0,
    drop_rate: float = 0.9,
) -> list[DatasetDict]:
    """The dicts for a data loader, with `register_scene_graphs`' keys. Vocabularies may differ.

    Args:
        need_images: find missing images and wrong sizes now, and not hours into training.
        filter_empty: leave out images without boxes or regions.
        resample_below, drop_rate: `bi_level_resampling` of the predicates below this share.
    """
    records = []
    for name in as_names(names):
        loaded = _graph_loader(name)(check_photos=need_images)
        if need_images:
            _require_images(load_annotations(name), loaded)
        if resample_below > 0:
            loaded = bi_level_resampling(loaded, resample_below, drop_rate)
        records += loaded
    if filter_empty:
        records = [record for record in records if record["annotations"] or record["regions"]]
    if not records:
        raise SggError(f"there is no annotated image in {', '.join(as_names(names))}")
    return records


def _graph_loader(name: str) -> _GraphLoader:
    if name not in DatasetCatalog:
        if not os.path.exists(name):
            similar = ", ".join(get_close_matches(name, DatasetCatalog.list())) or "none"
            raise SggError(f"{name!r} is neither a file nor a dataset (similar names: {similar})")
        register_scene_graphs(name, name)
    load = DatasetCatalog[name]
    if isinstance(load, _GraphLoader) and load.name == name:
        return load
    # A plain dataset's graphs stay in its metadata, for as long as this function is registered.
    metadata = vars(MetadataCatalog.get(name))
    if metadata.get("_graphs_of") != (name, load):
        loader = _GraphLoader(name, partial(from_dataset_dicts, name, load))
        metadata.update(_graphs_of=(name, load), _graph_loader=loader)
    return metadata["_graph_loader"]


def _require_images(annotations: Annotations, records: list[DatasetDict]) -> None:
    missing = [record for record in records if not PathManager.isfile(record["file_name"])]
    if missing:
        folders = ", ".join(map(str, annotations.image_folders))
        problem = f"{len(missing):,} of {len(records):,} images are missing; looked in {folders}"
        raise InputError(annotations.path, problem, f"image {missing[0]['graph_name']}")
