"""Models and their parts. Importing this fills detectron2's registries.

A model folder may name the classes listed here, and no others of this package.
"""

from ..layers.ranking import TripletRanker
from .backbones import TimmBackbone
from .config import add_sgg_config
from .detectors import (
    BoxLabeller,
    Detector,
    DetrDetector,
    GivenBoxes,
    NameCheck,
    OpenVocabularyDetector,
    OwlLabeller,
    RCNNDetector,
    TransformersDetector,
    VGGBoxHead,
    ZooRCNN,
)
from .detectors.open_vocabulary.taught import TaughtObject
from .long_tail import LongTail
from .meta_arch import DetrRCNN, PromptSGG, RelDN, SceneGraphModel, VisualRelationPretraining
from .resize import ResizeIntoRange
from .roi_heads import DuplicateRemoval, RelationBoxHead, RelationROIHeads
from .sampling import PairSampler
from .scorer import PairScorer
from .scorers.factorised import FactorisedScorer
from .scorers.imp import IMP
from .scorers.motifs import Motifs
from .scorers.penet import PENet
from .scorers.prompt import (
    CaptionGrounder,
    HardPrompt,
    RelationTransformer,
    SoftPrompt,
    VisualRelationModel,
)
from .scorers.reldn import ContrastiveLosses
from .scorers.transformer import Transformer
from .scorers.vctree import VCTree
from .scorers.verified import PairPrior, VerifiedScorer
from .scorers.verified.taught import TaughtPredicate
from .selection import SpecificSelector, TripletSelector
from .text import BertTextEncoder, ClipTextEncoder, SiglipTextEncoder, TinyTextEncoder

__all__ = [
    "IMP",
    "BertTextEncoder",
    "BoxLabeller",
    "CaptionGrounder",
    "ClipTextEncoder",
    "ContrastiveLosses",
    "Detector",
    "DetrDetector",
    "DetrRCNN",
    "DuplicateRemoval",
    "FactorisedScorer",
    "GivenBoxes",
    "HardPrompt",
    "LongTail",
    "Motifs",
    "NameCheck",
    "OpenVocabularyDetector",
    "OwlLabeller",
    "PENet",
    "PairPrior",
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
    "SpecificSelector",
    "TaughtObject",
    "TaughtPredicate",
    "TimmBackbone",
    "TinyTextEncoder",
    "Transformer",
    "TransformersDetector",
    "TripletRanker",
    "TripletSelector",
    "VCTree",
    "VGGBoxHead",
    "VerifiedScorer",
    "VisualRelationModel",
    "VisualRelationPretraining",
    "ZooRCNN",
    "add_sgg_config",
]
