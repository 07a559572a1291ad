"""Visual-relation pre-training on V-COCO's photos, with labels and triplets as captions.

DETR and DistilBERT are frozen.
"""

from detectron2.config import LazyCall as L

from sgg_plugin.modeling import (
    BertTextEncoder,
    DetrDetector,
    RelationTransformer,
    VisualRelationModel,
)

from ..common.data.vcoco import dataloader
from ..common.models.prompt import pretraining
from ..common.optim import AdamW as optimizer
from ..common.optim import cosine as lr_multiplier
from ..common.train import train

model = pretraining(
    L(DetrDetector)(cache_dir="output/vcoco/detector_cache"),
    L(VisualRelationModel)(
        image=L(RelationTransformer)(
            strides={"encoder": 32}, channels=256, width=128, layers=2, pool_size=3, context=4
        ),
        text=L(BertTextEncoder)(),
        temperature=0.03,
    ),
)
model.max_captions = 6

del dataloader.evaluator
dataloader.train.total_batch_size = 4
optimizer.lr = 1e-3
train.update(max_iter=300, output_dir="output/vcoco/vrm_pretrain")
