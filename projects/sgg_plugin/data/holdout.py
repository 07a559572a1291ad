"""Validation data for datasets that publish only a training and a test set."""

from dataclasses import replace
from zlib import crc32

from detectron2.data import DatasetCatalog

from ..errors import SggError
from ..formats.annotations import Annotations
from ..formats.image_names import same_photo_key
from .catalog import load_annotations, register_scene_graphs


def hold_out(name: str, part: str, percent: int = 10) -> str:
    """Register the "fit" or the "validation" part of a dataset, and return its name.

    The image's file name decides, so a photo that two datasets share lands on one side in both.
    """
    if part not in ("fit", "validation"):
        raise SggError(f"a dataset's part is 'fit' or 'validation', not {part!r}")

    def load() -> Annotations:
        whole = load_annotations(name)
        graphs = [
            graph for graph in whole.graphs if (_lot(graph.file_name) < percent) == (part != "fit")
        ]
        return replace(whole, graphs=graphs)

    part_name = f"{name}_{part}{percent}"
    if part_name not in DatasetCatalog:
        register_scene_graphs(part_name, load)
    return part_name


def _lot(file_name: str) -> int:
    """From 0 to 99."""
    return crc32(same_photo_key(file_name).encode()) % 100
