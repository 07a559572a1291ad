"""The model that ships in the package. `python -m tools.default_model` trains it anew.

Given to the training script, this config goes on training the shipped model's prior.
"""

from detectron2.config import LazyCall as L

from sgg_plugin import Vocabulary
from sgg_plugin.checkpoint import DEFAULT_MODEL
from sgg_plugin.data import dataset_vocabulary
from sgg_plugin.modeling import (
    NameCheck,
    PairPrior,
    ResizeIntoRange,
    SceneGraphModel,
    SiglipTextEncoder,
    SpecificSelector,
    TripletRanker,
    VerifiedScorer,
)

from .common.data.vcoco import dataloader
from .common.english import (
    ACTIONS,
    AGENTS,
    ANALOGUES,
    COCO_NAMES,
    DEFAULT_OBJECTS,
    DEFAULT_PREDICATES,
    GENERALITY,
    OBJECT_PHRASES,
    OTHER_VERBS,
    PLACE_OFFSETS,
    PLACE_WORDS,
    PREDICATE_PHRASES,
    RARE_OBJECTS,
    SCENERY,
    TRAINED_VERBS,
)
from .common.models.open_vocabulary_detector import detector as _detector
from .common.optim import AdamW as optimizer
from .common.optim import cosine as lr_multiplier
from .common.train import train

_ANNOTATIONS = ["vrd_train", "vcoco_full_trainval"]

_detector.update(weights=None, cache_dir=None)
_detector.name_check = L(NameCheck)(names=DEFAULT_OBJECTS, rare_names=RARE_OBJECTS, cache_dir=None)
model = L(SceneGraphModel)(
    vocabulary=L(Vocabulary)(objects=DEFAULT_OBJECTS, predicates=DEFAULT_PREDICATES),
    detector=_detector,
    scorer=L(VerifiedScorer)(
        prior=L(PairPrior)(
            text_encoder=L(SiglipTextEncoder)(),
            known=L(dataset_vocabulary)(names=_ANNOTATIONS),
            object_phrases={**OBJECT_PHRASES, **ANALOGUES},
            predicate_phrases=PREDICATE_PHRASES,
            sparse_offset=1.3,
            sparse_offsets=PLACE_OFFSETS,
        ),
        actions=ACTIONS,
        objects=DEFAULT_OBJECTS,
        object_phrases=COCO_NAMES,
        trained_verbs=TRAINED_VERBS,
        other_verbs=OTHER_VERBS,
        place_words=PLACE_WORDS,
        agents=AGENTS,
        scenery=SCENERY,
        cache_dir=None,
    ),
    ranker=L(TripletRanker)(chunk_size=4096),  # the prior is small, so larger products are faster
    selector=L(SpecificSelector)(
        top_k=12, min_score=0.35, min_object_score=0.55, min_best_score=0.1, generality=GENERALITY
    ),
    tasks=["sgdet", "predcls"],
    max_boxes=60,
    train_on_detections=False,
)

dataloader.train.dataset.names = _ANNOTATIONS
dataloader.train.mapper.update(load_images=False, augmentations=[])
dataloader.train.update(total_batch_size=48, aspect_ratio_grouping=False)
# Each frozen network resizes the photo for itself, so this only shrinks a large one.
dataloader.test.mapper.augmentations = [L(ResizeIntoRange)(smallest=1, largest=800, max_size=1333)]
optimizer.lr = 1e-4
train.update(init_checkpoint=str(DEFAULT_MODEL), max_iter=200, output_dir="output/default_model")
