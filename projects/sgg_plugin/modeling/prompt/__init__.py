"""Open-vocabulary scoring: text encoders, visual-relation pre-training and prompts."""

from .prompts import HardPrompt, SoftPrompt
from .relation_transformer import RelationTransformer
from .text_encoders import BertTextEncoder, SiglipTextEncoder, TextEncoder, TinyTextEncoder
from .visual_relation import VisualRelationModel

__all__ = [
    "BertTextEncoder",
    "HardPrompt",
    "RelationTransformer",
    "SiglipTextEncoder",
    "SoftPrompt",
    "TextEncoder",
    "TinyTextEncoder",
    "VisualRelationModel",
]
