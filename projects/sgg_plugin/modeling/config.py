"""The plugin's keys in a yacs config, for `build_model` and `DefaultPredictor`."""

from typing import Any

import numpy as np
from detectron2.config import CfgNode
from detectron2.modeling import GeneralizedRCNN

from ..errors import SggError
from ..graph import Vocabulary
from ..layers.ranking import TripletRanker
from .detectors import RCNNDetector
from .roi_heads import add_relation_head_config
from .scorers.prompt.config import add_prompt_config


def add_sgg_config(cfg: CfgNode) -> None:
    """The R-CNN that the rest of the config describes becomes the detector."""
    cfg.MODEL.SGG = CfgNode(
        dict(
            OBJECTS=[],  # with no names here, they come from DATASETS.TRAIN
            PREDICATES=[],
            TASKS=["sgdet"],
            TOP_K=100,
            OVERLAPPING_ONLY=False,
            DETECTOR_OBJECTS=[],  # the R-CNN's classes, where they are not OBJECTS
            DETECTOR_WEIGHTS="",
            DETECTOR_NEW_WEIGHTS=[],
            DETECTOR_UNUSED_WEIGHTS=[],
            FREEZE_DETECTOR=False,
        )
    )
    cfg.MODEL.RELDN = CfgNode(
        dict(
            SEMANTIC=True,
            SPATIAL=True,
            VISUAL=True,
            SKIP=True,
            SECOND_BACKBONE=False,
            CONTRASTIVE_WEIGHTS=[1.0, 0.5, 0.1],
            MARGIN=0.2,
        )
    )
    add_prompt_config(cfg)
    add_relation_head_config(cfg)


def shared_arguments(cfg: CfgNode, always_frozen: bool = False) -> dict[str, Any]:
    """The arguments of `SceneGraphModel`, but for its scorer."""
    options, vocabulary = cfg.MODEL.SGG, _vocabulary(cfg)
    cfg = cfg.clone()
    cfg.defrost()
    cfg.MODEL.ROI_HEADS.NUM_CLASSES = len(options.DETECTOR_OBJECTS or vocabulary.objects)
    detector = RCNNDetector(
        GeneralizedRCNN(cfg),
        frozen=always_frozen or options.FREEZE_DETECTOR,
        weights=options.DETECTOR_WEIGHTS or None,
        names=options.DETECTOR_OBJECTS,
        image_format=cfg.INPUT.FORMAT,
        new_weights=options.DETECTOR_NEW_WEIGHTS,
        unused_weights=options.DETECTOR_UNUSED_WEIGHTS,
    )
    return {
        "vocabulary": vocabulary,
        "detector": detector,
        "tasks": options.TASKS,
        "ranker": TripletRanker(options.TOP_K),
        "overlapping_only": options.OVERLAPPING_ONLY,
    }


def training_counts(cfg: CfgNode) -> np.ndarray | None:
    """The frequency prior's counts, if the names come from DATASETS.TRAIN."""
    if cfg.MODEL.SGG.PREDICATES:
        return None
    from ..data import count_relations  # only training needs the file readers

    return count_relations(cfg.DATASETS.TRAIN, cfg.MODEL.SGG.OVERLAPPING_ONLY)


def _vocabulary(cfg: CfgNode) -> Vocabulary:
    if cfg.MODEL.SGG.PREDICATES:
        return Vocabulary(cfg.MODEL.SGG.OBJECTS, cfg.MODEL.SGG.PREDICATES)
    from ..data import dataset_vocabulary

    if cfg.DATASETS.TRAIN and (vocabulary := dataset_vocabulary(cfg.DATASETS.TRAIN)).predicates:
        return vocabulary
    raise SggError(
        "set MODEL.SGG.OBJECTS and MODEL.SGG.PREDICATES, or name a dataset that has "
        "predicate_classes in DATASETS.TRAIN"
    )
