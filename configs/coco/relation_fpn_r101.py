"""The 2fc+RM head and learned duplicate removal on a feature pyramid, end to end."""

from ..common.data.coco import coco_loaders
from ..common.models.relation_networks import add_duplicate_removal, add_relation_head, fpn_r101
from .faster_rcnn_r101 import lr_multiplier, optimizer, train

model = fpn_r101()
add_relation_head(model)
add_duplicate_removal(model, boxes_per_class=150, class_threshold=0.05)
dataloader = coco_loaders(short_side=800, long_side=1000, batch_size=4, image_format="BGR")

optimizer.lr = 0.005
train.output_dir = "output/coco/relation_fpn_r101"
