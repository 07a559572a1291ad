"""Datasets for detectron2's loaders. Importing this registers the built-in ones."""

from . import builtin, synthetic
from .catalog import (
    count_classes,
    count_predicates,
    count_relations,
    dataset_captions,
    dataset_vocabulary,
    load_annotations,
    load_dataset_dicts,
    register_scene_graphs,
)
from .derived import among_novel, hold_out, novel_names, with_captions, without_novel
from .detections import with_detections
from .loaders import build_test_loader, build_train_loader
from .mapper import SceneGraphMapper

__all__ = [
    "SceneGraphMapper",
    "among_novel",
    "build_test_loader",
    "build_train_loader",
    "count_classes",
    "count_predicates",
    "count_relations",
    "dataset_captions",
    "dataset_vocabulary",
    "hold_out",
    "load_annotations",
    "load_dataset_dicts",
    "novel_names",
    "register_scene_graphs",
    "with_captions",
    "with_detections",
    "without_novel",
]
