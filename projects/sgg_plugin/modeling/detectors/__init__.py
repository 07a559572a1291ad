"""Three sources of boxes and feature maps behind one interface."""

from .base import Detector, Observation
from .detr import DetrDetector
from .given_boxes import GivenBoxes
from .rcnn import RCNNDetector
from .timm_backbone import TimmBackbone

__all__ = ["Detector", "DetrDetector", "GivenBoxes", "Observation", "RCNNDetector", "TimmBackbone"]
