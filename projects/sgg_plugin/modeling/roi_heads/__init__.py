"""Relation Networks for any detectron2 R-CNN."""

from .box_head import RelationBoxHead
from .config import add_relation_head_config
from .duplicate_removal import DuplicateRemoval
from .frozen_detector import train_duplicate_removal_only
from .relation_roi_heads import RelationROIHeads

__all__ = [
    "DuplicateRemoval",
    "RelationBoxHead",
    "RelationROIHeads",
    "add_relation_head_config",
    "train_duplicate_removal_only",
]
