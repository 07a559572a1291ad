"""The model that ships in the package. Copy OUTPUT/model to sgg_plugin/default_model."""

from detectron2.config import LazyCall as L
from detectron2.data import transforms as T
from detectron2.data.datasets.builtin_meta import COCO_CATEGORIES

from sgg_plugin import Vocabulary
from sgg_plugin.data import with_detections
from sgg_plugin.modeling import DetrDetector, EnglishSelector, OwlLabeller, ResizeIntoRange

from .common.data.vcoco import dataloader
from .common.english import DEFAULT_PREDICATES
from .common.english import OBJECT_PHRASES as _OBJECT_PHRASES
from .common.english import PREDICATE_PHRASES as _PREDICATE_PHRASES
from .vrd.open_vocabulary import lr_multiplier, model, optimizer, train

model.vocabulary = L(Vocabulary)(
    objects=[each["name"] for each in COCO_CATEGORIES if each["isthing"]],
    predicates=DEFAULT_PREDICATES,
)
model.detector = L(DetrDetector)(cache_dir=None)
model.labeller = L(OwlLabeller)(scale=1.58, shift=1.59)  # benchmarks/studies/open_objects.py
model.scorer.update(object_phrases=_OBJECT_PHRASES, predicate_phrases=_PREDICATE_PHRASES)
model.selector = L(EnglishSelector)(detector_names="${..vocabulary.objects}")
model.tasks = ["sgdet", "predcls"]

_detected = L(with_detections)(
    name="vcoco_trainval",
    detector="${model.detector}",
    resize=L(T.ResizeShortestEdge)(short_edge_length=480, max_size=800),
)
# A loss is a mean over pairs, of which VRD's images have many more, so VRD counts twice. The few
# photos count four times, since only they show what a detector makes of a scene.
dataloader.train.dataset.names = [*["vrd_train"] * 2, "vcoco_full_trainval", *[_detected] * 4]
dataloader.train.mapper.update(load_images=False, augmentations=[L(T.RandomFlip)()])
dataloader.train.update(total_batch_size=72, aspect_ratio_grouping=False)
dataloader.test.mapper.augmentations = [
    L(ResizeIntoRange)(smallest=640, largest=800, max_size=1333)
]
dataloader.evaluator.evaluators[0].ks = [1, 2, 5, 10, 20, 50, 100]

train.update(max_iter=2600, output_dir="output/default_model")
