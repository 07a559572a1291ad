"""The photos that the default model trains on."""

import csv
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from scipy import ndimage
from torch import Tensor

from sgg_plugin import SceneGraph
from sgg_plugin.data import load_annotations
from sgg_plugin.images import load_photo

# ADE20K's first name for a class, where the default model has another.
_ADE_NAMES = {
    "ashcan": "trash can",
    "chandelier": "lamp",
    "countertop": "counter",
    "cushion": "pillow",
    "earth": "ground",
    "hill": "mountain",
    "lake": "water",
    "land": "ground",
    "painting": "picture",
    "palm": "palm tree",
    "pot": "flowerpot",
    "railing": "fence",
    "river": "water",
    "sculpture": "statue",
    "sea": "water",
    "signboard": "sign",
    "skyscraper": "building",
    "stairway": "stairs",
    "streetlight": "street light",
    "wardrobe": "cabinet",
    "washer": "washing machine",
    "windowpane": "window",
}
COCO_PHOTOS, ADE_PHOTOS = 400, 200
_JOINED_GAP, _MIN_REGION_SHARE = 9, 0.001


@dataclass
class PhotoSet:
    """Photos with their graphs. Of any class outside `names`, the graphs say nothing."""

    names: tuple[str, ...]
    paths: list[Path]
    graphs: list[SceneGraph]

    def __iter__(self) -> Iterator[tuple[Tensor, SceneGraph]]:
        """Each image (3, H, W), at the size that its graph states."""
        for path, graph in zip(self.paths, self.graphs, strict=True):
            photo = load_photo(path).resize(graph.size_or_extent(), Image.Resampling.BICUBIC)
            yield torch.from_numpy(np.array(photo)).permute(2, 0, 1), graph

    def targets(self, graph: SceneGraph) -> tuple[Tensor, Tensor]:
        """A graph's boxes (N, 4) from 0 to 1, and their positions (N,) in `names`."""
        boxes = torch.tensor(graph.boxes / (graph.size_or_extent() * 2)).float()
        return boxes, torch.tensor([self.names.index(label) for label in graph.labels]).long()


def detector_photos(names: Sequence[str]) -> list[PhotoSet]:
    """COCO's photos, VRD's, and ADE20K's for those of `names` that it has."""
    coco = boxed_photos("coco_people_train", COCO_PHOTOS)
    # Masks join the objects of one class that touch, so COCO's classes are left to COCO.
    others = [name for name in names if name not in coco.names]
    ade20k = Path(os.environ.get("DETECTRON2_DATASETS", "datasets"), "ade20k").expanduser()
    return [coco, boxed_photos("vrd_photos_train"), ade20k_photos(ade20k, others, ADE_PHOTOS)]


def boxed_photos(dataset: str, count: int | None = None) -> PhotoSet:
    """The first photos of a dataset, without their relations."""
    annotations = load_annotations(dataset)
    graphs = [graph.select_relations([]) for graph in annotations.graphs[:count]]
    paths = [annotations.image_path(graph) for graph in graphs]
    return PhotoSet(annotations.vocabulary.objects, paths, graphs)


def ade20k_photos(folder: Path, names: Sequence[str], count: int | None = None) -> PhotoSet:
    """ADE20K's first photos, with a box around each connected region of a class in `names`."""
    with open(folder / "object150_info.csv") as file:
        classes = [row["Name"].split(";")[0] for row in csv.DictReader(file)]
    classes = [_ADE_NAMES.get(name, name) for name in classes]
    names = tuple(name for name in names if name in classes)
    class_ids = np.array([-1, *(names.index(name) if name in names else -1 for name in classes)])
    paths, graphs = sorted((folder / "images").iterdir())[:count], []
    for path in paths:
        mask = class_ids[np.array(Image.open(folder / "masks" / f"{path.stem}.png"))]
        regions = [(names[i], box) for i in np.unique(mask[mask >= 0]) for box in _boxes(mask == i)]
        boxes = np.array([box for _, box in regions], float).reshape(-1, 4)
        graphs.append(SceneGraph(path.name, *mask.shape[::-1], boxes, [n for n, _ in regions]))
    return PhotoSet(names, paths, graphs)


def vcoco_photos() -> PhotoSet:
    """The V-COCO training photos that are at hand, with their full-size graphs."""
    photos, annotations = (
        load_annotations("vcoco_trainval"),
        load_annotations("vcoco_full_trainval"),
    )
    paths = {graph.image_id: photos.image_path(graph) for graph in photos.graphs}
    graphs = [graph for graph in annotations.graphs if graph.image_id in paths]
    return PhotoSet(annotations.vocabulary.objects, [paths[x.image_id] for x in graphs], graphs)


def _boxes(mask: np.ndarray) -> Iterator[list[int]]:
    regions = ndimage.label(ndimage.maximum_filter(mask, _JOINED_GAP))[0] * mask
    for number, (rows, columns) in enumerate(ndimage.find_objects(regions), start=1):
        if (regions[rows, columns] == number).sum() > _MIN_REGION_SHARE * mask.size:
            yield [columns.start, rows.start, columns.stop, rows.stop]
