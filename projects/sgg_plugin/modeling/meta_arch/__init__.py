"""Whole models, as detectron2's trainer and registries take them."""

from .base import SceneGraphModel
from .objects import BoxLabeller
from .reldn import RelDN

__all__ = ["BoxLabeller", "RelDN", "SceneGraphModel"]
