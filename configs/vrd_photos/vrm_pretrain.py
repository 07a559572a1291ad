"""Visual-relation pre-training on the captions of 1,200 COCO photos, for the prompts beside it.

The detector and the text encoder are frozen. No box or label of the photos is read.
"""

from detectron2.config import LazyCall as L

from sgg_plugin.data import dataset_captions
from sgg_plugin.modeling import (
    CaptionGrounder,
    ClipTextEncoder,
    RelationTransformer,
    VisualRelationModel,
)

from ..common.data.coco_people import dataloader
from ..common.english import OBJECT_PHRASES, PREDICATE_PHRASES
from ..common.models.open_vocabulary_detector import detector
from ..common.models.prompt import pretraining
from ..common.optim import AdamW as optimizer
from ..common.optim import cosine as lr_multiplier
from ..common.train import train

_PEOPLE = """man men woman women people boy girl child children kid baby toddler guy lady ladies
    player skier surfer skateboarder snowboarder batter catcher rider couple someone"""
_SYNONYMS = {"racket": "tennis racket", "racquet": "tennis racket", "bat": "baseball bat"}
_SYNONYMS |= {"street": "road", "beach": "sand", "ocean": "water", "court": "tennis court"}
_VERBS = {"hold": "holding", "carry": "carrying", "ride": "riding", "look": "looking at"}
_VERBS |= {"sit on": "sitting on", "skate on": "skating on"}

model = pretraining(
    detector,
    L(VisualRelationModel)(
        image=L(RelationTransformer)(
            strides={"tokens": 32}, channels=768, width=128, layers=1, pool_size=1, context=4
        ),
        text=L(ClipTextEncoder)(),
        temperature=0.03,
        phrases={**PREDICATE_PHRASES, **_VERBS},
        predicate_head=True,
    ),
)
model.update(masked_token=False, max_captions=12)
model.captions = L(dataset_captions)(names="${dataloader.train.dataset.names}")
model.grounder = L(CaptionGrounder)(
    synonyms={**OBJECT_PHRASES, **_SYNONYMS, **dict.fromkeys(_PEOPLE.split(), "person")}
)

del dataloader.evaluator
dataloader.train.total_batch_size = 16
optimizer.lr = 2e-3
train.update(max_iter=300, output_dir="output/vrd_photos/vrm_pretrain")
