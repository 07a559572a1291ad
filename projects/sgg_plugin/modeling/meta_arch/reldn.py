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
    """RelDN (Zhang et al., CVPR 2019): a sum of semantic, spatial and visual logits.

    Args:
        semantic, spatial, visual, skip: which terms the logits have.
        counts: the semantic module's starting point, from `data.count_relations`.
        width, pool_size, second_backbone: see `VisualModule`.
        contrastive: None trains with cross-entropy alone.
        kwargs: the other arguments of `SceneGraphModel`.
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
        **kwargs: Any,
    ) -> None:
        num_logits = 1 + len(vocabulary.predicates)
        scorer = RelDNScorer(
            SemanticModule(vocabulary, counts) if semantic else None,
            SpatialModule(num_logits) if spatial else None,
            VisualModule(detector, num_logits, width, pool_size, visual, skip, second_backbone)
            if visual or skip
            else None,
            contrastive,
        )
        super().__init__(vocabulary=vocabulary, detector=detector, scorer=scorer, **kwargs)
        self.register_load_state_dict_post_hook(_start_from_loaded_detector)

    @classmethod
    def from_config(cls, cfg: CfgNode) -> dict[str, Any]:
        options = cfg.MODEL.RELDN
        return shared_arguments(cfg) | {
            "semantic": options.SEMANTIC,
            "spatial": options.SPATIAL,
            "visual": options.VISUAL,
            "skip": options.SKIP,
            "counts": training_counts(cfg),
            "width": cfg.MODEL.ROI_BOX_HEAD.FC_DIM,
            "pool_size": cfg.MODEL.ROI_BOX_HEAD.POOLER_RESOLUTION,
            "second_backbone": options.SECOND_BACKBONE,
            "contrastive": ContrastiveLosses(options.CONTRASTIVE_WEIGHTS, options.MARGIN),
        }


def _start_from_loaded_detector(model: Any, incompatible: Any) -> None:
    """After a checkpoint of the detector alone, copy its parts into the visual module again."""
    missing, visual = set(incompatible.missing_keys), model.scorer.visual

    def is_loaded(part: str) -> bool:
        parameters = model.get_submodule(part).named_parameters(part)
        return any(name not in missing for name, _ in parameters)

    if visual is not None and is_loaded("detector") and not is_loaded("scorer"):
        visual.start_from(model.detector)
