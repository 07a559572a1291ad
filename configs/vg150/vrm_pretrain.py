"""Visual-relation pre-training on the region captions of VG150's training images.

A Faster R-CNN learns along to find the base classes' boxes, without their labels. BERT is frozen.
"""

from detectron2.config import LazyCall as L

from sgg_plugin.data import with_captions
from sgg_plugin.modeling import BertTextEncoder, RelationTransformer, VisualRelationModel

from ..common.data.open_vocabulary import withhold
from ..common.data.vg150 import dataloader
from ..common.models.faster_rcnn import timm_fpn
from ..common.models.prompt import object_finder, pretraining
from ..common.optim import AdamW as optimizer
from ..common.optim import cosine as lr_multiplier
from ..common.train import train

model = pretraining(
    object_finder(timm_fpn("resnet50.a1_in1k")),
    L(VisualRelationModel)(
        image=L(RelationTransformer)(
            strides={"p2": 4, "p3": 8, "p4": 16, "p5": 32},
            channels=256,
            width=512,
            layers=4,
            heads=8,
            context=8,
        ),
        text=L(BertTextEncoder)(name="google-bert/bert-base-uncased"),
        temperature=0.03,
    ),
)

withhold(dataloader, "objects")
dataloader.train.dataset.names = L(with_captions)(
    dataset=dataloader.train.dataset.names, captions="vg_regions"
)
del dataloader.evaluator
dataloader.train.total_batch_size = 16
optimizer.lr = 1e-4
train.update(max_iter=90_000, output_dir="output/vg150/vrm_pretrain")
