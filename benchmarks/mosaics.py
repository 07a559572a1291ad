"""Scenes of 50 boxes and 50 predicates: four synthetic pictures in one."""

from pathlib import Path

import numpy as np
from detectron2.data.detection_utils import read_image
from PIL import Image

from sgg_plugin.data import register_scene_graphs, synthetic
from sgg_plugin.formats import Annotations
from sgg_plugin.graph import SceneGraph, Vocabulary

BOXES, PREDICATES = 50, 50
_REAL = synthetic.VOCABULARY.predicates
VOCABULARY = Vocabulary(
    synthetic.VOCABULARY.objects,
    [*_REAL, *(f"decoy{number} to" for number in range(PREDICATES - len(_REAL)))],
)


def register_mosaics(folder: Path, seed: int, count: int) -> str:
    """Draw `count` mosaics into `folder`, and return their dataset's name."""
    folder.mkdir(parents=True, exist_ok=True)
    tiles = synthetic.synthetic_annotations(seed, 4 * count).graphs
    graphs = [_mosaic(tiles[4 * at : 4 * at + 4], folder / f"{at}.bmp") for at in range(count)]
    annotations = Annotations(folder, "synthetic", graphs, VOCABULARY, [folder])
    register_scene_graphs(str(folder), lambda: annotations)
    return str(folder)


def _mosaic(tiles: list[SceneGraph], path: Path) -> SceneGraph:
    size = synthetic.SIZE
    picture, whole = (
        Image.new("RGB", (2 * size, 2 * size)),
        SceneGraph(path.name, 2 * size, 2 * size),
    )
    for tile, corner in zip(tiles, [(0, 0), (size, 0), (0, size), (size, size)], strict=True):
        picture.paste(Image.fromarray(read_image(tile.file_name, "RGB")), corner)
        whole.pairs = np.concatenate([whole.pairs, tile.pairs + len(whole.labels)])
        whole.boxes = np.concatenate([whole.boxes, tile.boxes + corner * 2])
        whole.labels += tile.labels
        whole.predicates += tile.predicates
    picture.save(path)
    is_loose = ~np.isin(np.arange(len(whole.labels)), whole.pairs)
    return whole.select_objects(is_loose.argsort(kind="stable")[:BOXES])
