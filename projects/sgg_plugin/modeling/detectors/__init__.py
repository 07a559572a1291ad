"""Sources of boxes and feature maps behind one interface, and the naming of boxes."""

from .base import Detector, DetectorOutput
from .given_boxes import GivenBoxes
from .objects import BoxLabeller
from .open_vocabulary import NameCheck, OpenVocabularyDetector
from .owl_labeller import OwlLabeller
from .rcnn import RCNNDetector
from .transformers_detector import DetrDetector, TransformersDetector
from .vgg_head import VGGBoxHead
from .zoo import ZooRCNN
