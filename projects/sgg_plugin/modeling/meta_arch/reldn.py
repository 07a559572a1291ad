"""RelDN as a detectron2 meta-architecture."""

from typing import Any

import numpy as np
from detectron2.config import CfgNode, configurable
from detectron2.modeling import META_ARCH_REGISTRY

from ...graph import Vocabulary
from ..config import shared_arguments, training_counts
from ..detectors import Detector
from ..scorers.reldn import (
    ContrastiveLosses,
    RelDNScorer,
    SemanticModule,
    SpatialModule,
    VisualModule,
)
from .base import SceneGraphModel


@META_ARCH_REGISTRY.register()
class RelDN(SceneGraphModel):
    """
    Args:
        semantic, spatial, visual, skip: which terms the logits have.
        counts: the semantic module's starting point, from `data.count_relations`.
        width, pool_size, second_backbone: see `VisualModule`.
        contrastive: None trains with cross-entropy alone.
        shared: the other arguments of `SceneGraphModel`.
    """

    TRAINING_ONLY = ("counts",)

    @configurable
    def __init__(
        self,
        *,
        vocabulary: Vocabulary,
        detector: Detector,
        semantic: bool = True,
        spatial: bool = True,
        visual: bool = True,
        skip: bool = True,
        counts: np.ndarray | None = None,
        width: int = 1024,
        pool_size: int = 7,
        second_backbone: bool = False,
        contrastive: ContrastiveLosses | None = None,
        **shared: Any,
    ) -> None:
        outcomes = 1 + len(vocabulary.predicates)
        scorer = RelDNScorer(
            SemanticModule(vocabulary, counts) if semantic else None,
            SpatialModule(outcomes) if spatial else None,
            VisualModule(detector, outcomes, width, pool_size, visual, skip, second_backbone)
            if visual or skip
            else None,
            contrastive,
        )
        super().__init__(vocabulary=vocabulary, detector=detector, scorer=scorer, **shared)

    @classmethod
    def from_config(cls, cfg: CfgNode) -> dict[str, Any]:
        own = cfg.MODEL.RELDN
        return shared_arguments(cfg) | {
            "semantic": own.SEMANTIC,
            "spatial": own.SPATIAL,
            "visual": own.VISUAL,
            "skip": own.SKIP,
            "counts": training_counts(cfg),
            "width": cfg.MODEL.ROI_BOX_HEAD.FC_DIM,
            "pool_size": cfg.MODEL.ROI_BOX_HEAD.POOLER_RESOLUTION,
            "second_backbone": own.SECOND_BACKBONE,
            "contrastive": ContrastiveLosses(own.CONTRASTIVE_WEIGHTS, own.MARGIN),
        }
