"""The 2fc+RM head and learned duplicate removal, end to end."""

from ..common.models.relation_networks import add_duplicate_removal, add_relation_head
from .faster_rcnn_r101 import dataloader, lr_multiplier, model, optimizer, train

add_relation_head(model)
add_duplicate_removal(model)
train.output_dir = "output/coco/relation_rcnn_r101"
