"""The Relation Networks paper's baseline: a 2fc head and NMS, 8 epochs of 4 images a batch."""

from ..common.data.coco import EPOCH_IMAGES, coco_loaders
from ..common.models.relation_networks import dilated_r101
from ..common.optim import SGD as optimizer
from ..common.optim import stepped
from ..common.train import train

model = dilated_r101()
dataloader = coco_loaders(short_side=600, long_side=1000, batch_size=4, image_format="BGR")

optimizer.update(lr=0.002, weight_decay=1.25e-4)
train.update(
    max_iter=8 * EPOCH_IMAGES // 4,
    init_checkpoint="detectron2://ImageNetPretrained/MSRA/R-101.pkl",
    new_weights=["backbone.fpn_*", "proposal_generator.*", "roi_heads.*"],
    unused_weights=["fc1000.*", "stem.conv1.bias"],
    output_dir="output/coco/faster_rcnn_r101",
)
lr_multiplier = stepped([train.max_iter * 2 // 3], train.max_iter)
