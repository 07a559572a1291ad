"""Models and their parts. Importing this fills detectron2's registries.

A model folder may name the classes listed here, and no others of this package.
"""

from ..layers.ranking import TripletRanker
from ..layers.resize import ResizeIntoRange
from .config import add_sgg_config
from .detectors import Detector, DetrDetector, GivenBoxes, RCNNDetector, TimmBackbone
from .meta_arch import BoxLabeller, PromptSGG, RelDN, SceneGraphModel, VisualRelationPretraining
from .meta_arch.owl_labeller import OwlLabeller
from .prompt import (
    BertTextEncoder,
    HardPrompt,
    RelationTransformer,
    SiglipTextEncoder,
    SoftPrompt,
    TinyTextEncoder,
    VisualRelationModel,
)
from .prompt.factorised import FactorisedScorer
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
    "FactorisedScorer",
    "GivenBoxes",
    "HardPrompt",
    "OwlLabeller",
    "PairSampler",
    "PairScorer",
    "PromptSGG",
    "RCNNDetector",
    "RelDN",
    "RelationBoxHead",
    "RelationROIHeads",
    "RelationTransformer",
    "ResizeIntoRange",
    "SceneGraphModel",
    "SiglipTextEncoder",
    "SoftPrompt",
    "TimmBackbone",
    "TinyTextEncoder",
    "TripletRanker",
    "VisualRelationModel",
    "VisualRelationPretraining",
    "add_sgg_config",
]
