"""Three sources of boxes and feature maps behind one interface."""

from .base import Detector, DetectorOutput
from .detr import DetrDetector
from .given_boxes import GivenBoxes
from .rcnn import RCNNDetector

__all__ = ["Detector", "DetectorOutput", "DetrDetector", "GivenBoxes", "RCNNDetector"]
