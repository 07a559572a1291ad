"""Models and their parts. Importing this fills detectron2's registries.

A model folder may name the classes listed here, and no others of this package.
"""

from ..layers.ranking import TripletRanker
from .config import add_sgg_config
from .detectors import Detector, DetrDetector, GivenBoxes, RCNNDetector, TimmBackbone
from .meta_arch import BoxLabeller, PromptSGG, RelDN, SceneGraphModel
from .prompt import BertTextEncoder, SiglipTextEncoder, TinyTextEncoder
from .reldn import ContrastiveLosses
from .roi_heads import DuplicateRemoval, RelationBoxHead, RelationROIHeads
from .sampling import PairSampler
from .scorer import PairScorer

__all__ = [
    "BertTextEncoder",
    "BoxLabeller",
    "ContrastiveLosses",
    "Detector",
    "DetrDetector",
    "DuplicateRemoval",
    "GivenBoxes",
    "PairSampler",
    "PairScorer",
    "PromptSGG",
    "RCNNDetector",
    "RelDN",
    "RelationBoxHead",
    "RelationROIHeads",
    "SceneGraphModel",
    "SiglipTextEncoder",
    "TimmBackbone",
    "TinyTextEncoder",
    "TripletRanker",
    "add_sgg_config",
]
