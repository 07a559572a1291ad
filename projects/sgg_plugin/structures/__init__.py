"""Tensor containers that sit beside detectron2's `Instances`."""

from .conversion import to_scene_graph
from .names import translate_ids
from .relations import Relations
from .scenes import Scenes

__all__ = ["Relations", "Scenes", "to_scene_graph", "translate_ids"]
