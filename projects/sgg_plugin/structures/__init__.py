"""Tensor containers that sit beside detectron2's `Instances`."""

from .conversion import to_scene_graph
from .names import Names, translate_columns, translate_ids
from .relations import Relations
from .scenes import Scenes

__all__ = ["Names", "Relations", "Scenes", "to_scene_graph", "translate_columns", "translate_ids"]
