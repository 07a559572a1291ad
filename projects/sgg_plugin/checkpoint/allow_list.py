"""What a model folder's config may call. Nothing else is imported or run."""

from collections.abc import Callable
from typing import Any

from detectron2 import modeling as detectron2_modeling
from detectron2.data import transforms
from detectron2.layers import ShapeSpec
from detectron2.modeling import anchor_generator, box_regression, matcher, poolers, roi_heads
from detectron2.modeling.backbone import fpn, resnet
from detectron2.modeling.proposal_generator import rpn

from .. import modeling
from ..graph import Vocabulary

Target = Callable[..., Any]

_DETECTRON2: tuple[Target, ...] = (
    ShapeSpec,
    anchor_generator.DefaultAnchorGenerator,
    box_regression.Box2BoxTransform,
    detectron2_modeling.GeneralizedRCNN,
    fpn.FPN,
    fpn.LastLevelMaxPool,
    matcher.Matcher,
    poolers.ROIPooler,
    resnet.BasicBlock,
    resnet.BasicStem,
    resnet.BottleneckBlock,
    resnet.ResNet,
    resnet.ResNet.make_default_stages,
    resnet.ResNet.make_stage,
    roi_heads.FastRCNNConvFCHead,
    roi_heads.FastRCNNOutputLayers,
    roi_heads.KRCNNConvDeconvUpsampleHead,
    roi_heads.MaskRCNNConvUpsampleHead,
    roi_heads.StandardROIHeads,
    rpn.RPN,
    rpn.StandardRPNHead,
    transforms.Resize,
    transforms.ResizeShortestEdge,
)
_OURS: tuple[Target, ...] = tuple(
    it for name in modeling.__all__ if isinstance(it := getattr(modeling, name), type)
)

ALLOWED: tuple[Target, ...] = (*_DETECTRON2, *_OURS, Vocabulary)


def stored_name(target: Target) -> str:
    """Our classes go by their public name, so a stored folder outlives a move of their file."""
    homes: dict[Target, str] = dict.fromkeys(_OURS, modeling.__name__) | {Vocabulary: "sgg_plugin"}
    module = homes.get(target, target.__module__)
    return f"{module}.{target.__qualname__}"
