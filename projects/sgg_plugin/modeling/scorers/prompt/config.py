"""The prompts' keys in a yacs config."""

from detectron2.config import CfgNode

from ....errors import SggError
from ...detectors import Detector
from ...text import BertTextEncoder, SiglipTextEncoder, TinyTextEncoder
from .prompts import HardPrompt, PromptScorer, SoftPrompt
from .relation_transformer import RelationTransformer
from .visual_relation import VisualRelationModel

PROMPTS = {"hard": HardPrompt, "soft": SoftPrompt}
TEXT_ENCODERS = {"bert": BertTextEncoder, "siglip": SiglipTextEncoder, "tiny": TinyTextEncoder}


def add_prompt_config(cfg: CfgNode) -> None:
    cfg.MODEL.PROMPT = CfgNode(dict(KIND="hard", TEMPERATURE=0.07, MAX_PAIRS=200, TEXT="bert"))
    # Arguments of the text encoder and of RelationTransformer, by their own names.
    cfg.MODEL.PROMPT.TEXT_OPTIONS = CfgNode(new_allowed=True)
    cfg.MODEL.PROMPT.IMAGE_OPTIONS = CfgNode(new_allowed=True)


def build_prompt(own: CfgNode, detector: Detector) -> PromptScorer:
    for key, known in (("KIND", PROMPTS), ("TEXT", TEXT_ENCODERS)):
        if own[key] not in known:
            raise SggError(f"MODEL.PROMPT.{key} is one of {', '.join(known)}, not {own[key]!r}")
    shapes = detector.output_shape()
    strides = {name: shape.stride for name, shape in shapes.items()}
    image = RelationTransformer(strides, next(iter(shapes.values())).channels, **own.IMAGE_OPTIONS)
    encoders = VisualRelationModel(image, TEXT_ENCODERS[own.TEXT](**own.TEXT_OPTIONS))
    return PROMPTS[own.KIND](encoders, own.TEMPERATURE, own.MAX_PAIRS)
