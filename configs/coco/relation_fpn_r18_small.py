"""Not the paper's: a Relation Network on timm's ResNet-18, small enough to try on a CPU."""

from ..common.data.coco import TRAINING_IMAGES, coco_loaders
from ..common.models.faster_rcnn import timm_fpn
from ..common.models.relation_networks import (
    add_duplicate_removal,
    add_relation_head,
    steady_attention,
)
from ..common.optim import AdamW as optimizer
from ..common.optim import cosine as lr_multiplier
from ..common.train import train

model = timm_fpn("resnet18.a1_in1k")
model.backbone.out_channels = model.proposal_generator.head.in_channels = 64
model.proposal_generator.post_nms_topk = [150, 150]
model.roi_heads.update(num_classes=80, batch_size_per_image=64)
model.roi_heads.box_head.input_shape.channels = 64
model.roi_heads.box_predictor.input_shape.channels = 256
model.roi_heads.box_predictor.cls_agnostic_bbox_reg = True
add_relation_head(model, fc_dims=[256, 256], num_heads=8, key_dim=32)
add_duplicate_removal(model, boxes_per_class=32, num_heads=8, key_dim=16)

dataloader = coco_loaders(short_side=256, long_side=384, batch_size=4, image_format="RGB")

optimizer.lr = 5e-4
optimizer.params.lr_factors = {"backbone.bottom_up.*": 0.2, **steady_attention()}
train.update(max_iter=8 * TRAINING_IMAGES // 4, output_dir="output/coco/relation_fpn_r18_small")
