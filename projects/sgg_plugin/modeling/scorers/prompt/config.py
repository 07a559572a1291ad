"""The prompts' keys in a yacs config."""

from detectron2.config import CfgNode

from ....errors import SggError
from ...detectors import Detector
from ...text import BertTextEncoder, ClipTextEncoder, SiglipTextEncoder, TinyTextEncoder
from .prompts import HardPrompt, PromptScorer, SoftPrompt
from .relation_transformer import RelationTransformer
from .visual_relation import VisualRelationModel

PROMPTS: dict[str, type[PromptScorer]] = {"hard": HardPrompt, "soft": SoftPrompt}
TEXT_ENCODERS = {
    "bert": BertTextEncoder,
    "clip": ClipTextEncoder,
    "siglip": SiglipTextEncoder,
    "tiny": TinyTextEncoder,
}


def add_prompt_config(cfg: CfgNode) -> None:
    """Add `MODEL.PROMPT`."""
    cfg.MODEL.PROMPT = CfgNode(dict(KIND="hard", TEMPERATURE=0.07, MAX_PAIRS=200, TEXT="bert"))
    cfg.MODEL.PROMPT.PRETRAINED_WEIGHT = 0.5
    # Arguments of the text encoder and of RelationTransformer, by their own names.
    cfg.MODEL.PROMPT.TEXT_OPTIONS = CfgNode(new_allowed=True)
    cfg.MODEL.PROMPT.IMAGE_OPTIONS = CfgNode(new_allowed=True)


def build_prompt(options: CfgNode, detector: Detector) -> PromptScorer:
    """The scorer that `MODEL.PROMPT` describes."""
    for key, choices in (("KIND", PROMPTS), ("TEXT", TEXT_ENCODERS)):
        if options[key] not in choices:
            raise SggError(
                f"MODEL.PROMPT.{key} is one of {', '.join(choices)}, not {options[key]!r}"
            )
    shapes = detector.output_shape()
    strides = {name: shape.stride for name, shape in shapes.items()}
    image = RelationTransformer(
        strides, next(iter(shapes.values())).channels, **options.IMAGE_OPTIONS
    )
    encoders = VisualRelationModel(image, TEXT_ENCODERS[options.TEXT](**options.TEXT_OPTIONS))
    return PROMPTS[options.KIND](
        encoders,
        options.TEMPERATURE,
        options.MAX_PAIRS,
        pretrained_weight=options.PRETRAINED_WEIGHT,
    )
