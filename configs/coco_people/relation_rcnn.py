"""2fc+RM and learned duplicate removal, on the boxes and the feature map of a frozen DETR."""

from detectron2.config import LazyCall as L

from sgg_plugin.modeling import DetrRCNN

from ..common.data.coco_people import dataloader
from ..common.models.faster_rcnn import faster_rcnn
from ..common.models.relation_networks import (
    add_duplicate_removal,
    add_relation_head,
    steady_attention,
)
from ..common.optim import AdamW as optimizer
from ..common.optim import cosine as lr_multiplier
from ..common.train import train

_rcnn = faster_rcnn(None, {"encoder": 32}, 256, [[]], pool_size=3, width=256)
model = L(DetrRCNN)(roi_heads=_rcnn.roi_heads, cache_dir="output/features")
model.roi_heads.batch_size_per_image = 64
model.roi_heads.box_predictor.cls_agnostic_bbox_reg = True
model.roi_heads.box_pooler.sampling_ratio = 2
add_relation_head(model, num_heads=4, key_dim=16)
add_duplicate_removal(
    model, boxes_per_class=50, dim=64, num_heads=8, key_dim=8, train_all_classes=False
)

dataloader.train.total_batch_size = 4
optimizer.lr = 1.5e-3
optimizer.params.lr_factors = steady_attention()
# At the full rate the relation head does harm, while duplicate removal has too few steps.
optimizer.params.lr_factors.update(
    {f"*.relations.*.{layer}.*": 0.1 for layer in ("value", "geometry")}
    | {f"*.duplicate_removal.{layer}.*": 3 for layer in ("relation", "classifier")}
)
train.update(max_iter=1500, output_dir="output/coco_people/relation_rcnn")
