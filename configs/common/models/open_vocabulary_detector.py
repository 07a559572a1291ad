"""The default model's trained detector, for any scorer and any dataset's names."""

from detectron2.config import LazyCall as L

from sgg_plugin.checkpoint import DEFAULT_MODEL
from sgg_plugin.modeling import OpenVocabularyDetector

from ..english import COCO_NAMES, DEFAULT_OBJECTS

detector = L(OpenVocabularyDetector)(
    names=DEFAULT_OBJECTS,
    coco_names=COCO_NAMES,
    weights=str(DEFAULT_MODEL),
    cache_dir="output/features",
)
