"""Duplicate removal alone, for 3 epochs, on the frozen result of faster_rcnn_r101.py."""

from detectron2.config import LazyCall as L

from sgg_plugin.modeling.roi_heads import train_duplicate_removal_only

from ..common.data.coco import EPOCH_IMAGES
from ..common.models.relation_networks import add_duplicate_removal
from ..common.optim import stepped
from .faster_rcnn_r101 import dataloader, model, optimizer, train

add_duplicate_removal(model)

optimizer.params = L(train_duplicate_removal_only)()
train.update(
    max_iter=3 * EPOCH_IMAGES // 4,
    init_checkpoint="output/coco/faster_rcnn_r101/model_final.pth",
    new_weights=["roi_heads.duplicate_removal.*"],
    unused_weights=[],
    output_dir="output/coco/duplicate_removal_r101",
)
lr_multiplier = stepped([train.max_iter * 2 // 3], train.max_iter)
