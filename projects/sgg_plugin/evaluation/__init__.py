"""detectron2 evaluators for scene graphs and their boxes."""

from .boxes import BoxEvaluator
from .scene_graphs import SceneGraphEvaluator

__all__ = ["BoxEvaluator", "SceneGraphEvaluator"]
