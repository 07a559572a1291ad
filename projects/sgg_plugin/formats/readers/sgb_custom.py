"""Scene-Graph-Benchmark's `custom_prediction.json`, with `custom_data_info.json` beside it."""

import math
from collections.abc import Sequence

import numpy as np

from ...graph import SceneGraph
from ..annotations import Annotations
from ..box_orders import overshoots
from ..builder import GraphBuilder, NameList, check_same_length, option
from ..photos import read_header
from ..sgb_layout import name_images, photo_folders
from ..source import Box, Record, Source, plain_id


class _Image(Record):
    bbox: list[Box]
    bbox_labels: list[int]
    bbox_scores: list[float]
    rel_pairs: list[tuple[int, int]]
    rel_labels: list[int]
    rel_scores: list[float]


def recognise(source: Source) -> bool:
    """Whether the entries have `bbox_labels`."""
    return bool(source.keys) and "bbox_labels" in source.inner_keys


def read(source: Source, test_size: Sequence[int] = (600, 1000)) -> Annotations:
    """Read each pair's best predicate. `test_size` is the run's MIN_SIZE_TEST and MAX_SIZE_TEST."""
    if not 0 < test_size[0] <= test_size[1]:
        raise source.error(f"{option('test_size')} is the short side, then the long one")
    info = source.companion("its names and paths", "custom_data_info.json")
    objects = NameList(source, "object", info.field("ind_to_classes", list[str])[1:], 1)
    predicates = NameList(source, "predicate", info.field("ind_to_predicates", list[str])[1:], 1)
    paths = info.field("idx_to_files", list[str])
    images = dict(enumerate(name_images(source, paths)))
    graphs = []
    for key, entry in source.records(_Image):
        if (named := images.get(plain_id(key))) is None:  # type: ignore[arg-type]
            raise source.error(f"is no position among the {len(paths):,} files of {info.name}")
        name, true = named
        image = GraphBuilder(source, name, *((true.width, true.height) if true else ()))
        _fill(image, entry, objects, predicates)
        graphs.append(image.build())
    folders = source.photo_folders + photo_folders(paths)
    annotations = source.annotations(graphs, objects.values(), predicates.values(), folders)
    for graph in graphs:
        _undo_resizing(source, annotations, graph, *test_size)
    return annotations


def _fill(image: GraphBuilder, entry: _Image, objects: NameList, predicates: NameList) -> None:
    columns = [(name, getattr(entry, name)) for name in entry.__struct_fields__]
    check_same_length(image.source, **dict(columns[:3]))
    check_same_length(image.source, **dict(columns[3:]))
    for box, label, score in zip(entry.bbox, entry.bbox_labels, entry.bbox_scores, strict=True):
        image.add(objects[label], box, score=score)
    box_scores = dict(enumerate(entry.bbox_scores))
    triplets = [
        (
            subject,
            predicates[label],
            object_,
            score * box_scores.get(subject, 0) * box_scores.get(object_, 0),
        )
        for (subject, object_), label, score in zip(
            entry.rel_pairs, entry.rel_labels, entry.rel_scores, strict=True
        )
        if subject != object_  # [0, 0] fills the list of an image without pairs
    ]
    for triplet in sorted(triplets, key=lambda triplet: -triplet[3]):
        image.relate(*triplet)


def _undo_resizing(
    source: Source, annotations: Annotations, graph: SceneGraph, short: int, long: int
) -> None:
    source.record = f"image {graph.file_name!r}"
    if not (graph.width and graph.height):
        if (photo := annotations.image_path(graph)) is None:
            raise source.error(
                "its boxes are in a resized photo, and the original size is unknown; name the "
                f"photos' folder with {option('images')}"
            )
        graph.width, graph.height = read_header(photo).stored_size  # the benchmark ignores EXIF
    size = np.array([graph.width, graph.height])
    if size.max() / size.min() * short > long:
        short = max(1, round(long * size.min() / size.max()))
    resized = np.array([math.floor(short * side / size.min()) for side in size])
    if overshoots(graph.boxes, resized).any():
        raise source.error(
            "its boxes end outside the resized photo, which would be {} x {}; ".format(*resized)
            + f"give the run's MIN_SIZE_TEST and MAX_SIZE_TEST with {option('test_size')}"
        )
    graph.boxes = graph.boxes * np.tile(size, 2) / np.tile(resized, 2)
