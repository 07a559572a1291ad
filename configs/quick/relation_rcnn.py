"""A tiny Relation Network on the synthetic set: no NMS, no download, minutes on a CPU."""

from ..common.data.synthetic import dataloader
from ..common.models.faster_rcnn import tiny as model
from ..common.models.relation_networks import (
    add_duplicate_removal,
    add_relation_head,
    steady_attention,
)
from ..common.optim import AdamW as optimizer
from ..common.optim import cosine as lr_multiplier
from ..common.train import train

add_relation_head(model, num_heads=4, key_dim=16)
add_duplicate_removal(model, boxes_per_class=24, dim=64, num_heads=8, key_dim=8)

dataloader.train.total_batch_size = 4

optimizer.lr = 1.5e-3
optimizer.params.lr_factors = steady_attention()
train.max_iter = 2000
train.output_dir = "output/quick/relation_rcnn"
