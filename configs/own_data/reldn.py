"""RelDN and a Faster R-CNN on ImageNet's ResNet-18, trained together on your own classes."""

from detectron2.config import LazyCall as L

from sgg_plugin.modeling import RCNNDetector

from ..common.data.scene_graphs import scene_graph_loaders
from ..common.models.faster_rcnn import timm_fpn
from ..common.models.reldn import model
from ..common.optim import AdamW as optimizer
from ..common.optim import cosine as lr_multiplier
from ..common.train import train

# Annotation files in any format. Class counts and names come from the first.
dataloader = scene_graph_loaders(
    train="datasets/own/train.csv", test="datasets/own/test.csv", short_side=320, long_side=533
)
dataloader.train.total_batch_size = 2

_rcnn = timm_fpn("resnet18")
# A narrow pyramid and small photos suit a CPU. On a GPU, try 256 channels and a side of 800.
_channels = 64
_rcnn.backbone.out_channels = _channels
_rcnn.proposal_generator.head.in_channels = _channels
_rcnn.roi_heads.box_head.input_shape.channels = _channels
_rcnn.proposal_generator.update(pre_nms_topk=[300, 300], post_nms_topk=[300, 300])
_rcnn.roi_heads.batch_size_per_image = 128
model.detector = L(RCNNDetector)(rcnn=_rcnn)
model.update(width=256, max_boxes=40)
model.sampler.update(positives=32, total=128)
model.contrastive.pairs = 32

optimizer.lr = 5e-4
train.update(max_iter=5000, output_dir="output/own_data")
train.checkpointer.period = 250
