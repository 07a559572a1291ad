"""Whole models, as detectron2's trainer and registries take them."""

from .base import SceneGraphModel
from .detr_rcnn import DetrRCNN
from .pretraining import VisualRelationPretraining
from .prompt_sgg import PromptSGG
from .reldn import RelDN
