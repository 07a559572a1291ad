"""Prompt-based open-vocabulary scoring (He et al., ECCV 2022), and its pre-training."""

from .grounding import CaptionGrounder
from .prompts import HardPrompt, SoftPrompt
from .relation_transformer import RelationTransformer
from .visual_relation import VisualRelationModel
