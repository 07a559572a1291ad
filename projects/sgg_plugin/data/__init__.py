"""Datasets for detectron2's loaders. Importing this registers the built-in ones."""

from . import builtin, synthetic
from .catalog import (
    count_classes,
    count_relations,
    dataset_vocabulary,
    load_annotations,
    load_dataset_dicts,
    register_scene_graphs,
)
from .holdout import hold_out
from .mapper import SceneGraphMapper

__all__ = [
    "SceneGraphMapper",
    "builtin",
    "count_classes",
    "count_relations",
    "dataset_vocabulary",
    "hold_out",
    "load_annotations",
    "load_dataset_dicts",
    "register_scene_graphs",
    "synthetic",
]
