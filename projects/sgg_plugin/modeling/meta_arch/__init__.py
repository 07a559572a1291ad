"""Whole models, as detectron2's trainer and registries take them."""

from .base import SceneGraphModel
from .pretraining import VisualRelationPretraining
from .prompt_sgg import PromptSGG
from .reldn import RelDN
