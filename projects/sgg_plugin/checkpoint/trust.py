"""What a model folder's config may call. Nothing else is imported or run."""

import os
import sys
from collections.abc import Callable, Sequence
from pkgutil import resolve_name
from typing import Any

from detectron2 import modeling as detectron2_modeling
from detectron2.data import transforms
from detectron2.layers import ShapeSpec
from detectron2.modeling import anchor_generator, box_regression, matcher, poolers, roi_heads
from detectron2.modeling.backbone import fpn, resnet
from detectron2.modeling.proposal_generator import rpn

from .. import modeling
from ..errors import SggError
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
    roi_heads.CascadeROIHeads,
    roi_heads.FastRCNNConvFCHead,
    roi_heads.FastRCNNOutputLayers,
    roi_heads.KRCNNConvDeconvUpsampleHead,
    roi_heads.MaskRCNNConvUpsampleHead,
    roi_heads.Res5ROIHeads,
    roi_heads.StandardROIHeads,
    rpn.RPN,
    rpn.StandardRPNHead,
    transforms.Resize,
    transforms.ResizeShortestEdge,
)
_EXPORTED: tuple[Target, ...] = tuple(
    member for name in modeling.__all__ if isinstance(member := getattr(modeling, name), type)
)
# The package's classes go by their public name, so a stored folder outlives a move of their file.
_PUBLIC_MODULES = dict.fromkeys(_EXPORTED, modeling.__name__) | {Vocabulary: "sgg_plugin"}

ALLOWED: tuple[Target, ...] = (*_DETECTRON2, *_PUBLIC_MODULES)


def stored_name(target: Target) -> str:
    """The name under which a model folder stores a class."""
    module = _PUBLIC_MODULES.get(target, target.__module__)
    if module.startswith("detectron2._cfg_loader"):  # a config's relative import: "...1a2b.name.py"
        module = module.split(".")[-2]
    elif module in ("__main__", "builtins"):  # defined in a script, or in the config itself
        module = "YOUR_MODULE"
    return f"{module}.{target.__qualname__}"


class TrustedTargets:
    """The allowed classes, and those that the user trusts. Only the user's names are imported."""

    def __init__(self, trusted: Sequence[Target | str]) -> None:
        classes = [_import(entry) if isinstance(entry, str) else entry for entry in trusted]
        self._by_name = {stored_name(target): target for target in (*ALLOWED, *classes)}
        self._by_class_name = {target.__name__: target for target in classes}

    def find(self, name: str) -> Target:
        """The class of a stored name. A trusted one may have moved to another module since."""
        target = self._by_name.get(name) or self._by_class_name.get(name.rpartition(".")[2])
        if target is None:
            raise SggError(
                f"{name} is not a class that a model folder may name. If you trust it, pass "
                f"--trust {name}, or in Python trusted=[...]"
            )
        return target


def _import(name: str) -> Target:
    if os.getcwd() not in sys.path:  # as for `python -m`, but last, so that it shadows nothing
        sys.path.append(os.getcwd())
    try:
        target = resolve_name(name)
    except Exception as error:  # importing runs the module
        raise SggError(f"cannot import the trusted class {name}: {error}") from error
    if not callable(target):
        raise SggError(f"{name} is not a class; name one as module.Class")
    return target
