"""RelDN and a tiny Faster R-CNN, trained together from scratch on the synthetic set."""

from detectron2.config import LazyCall as L

from sgg_plugin.modeling import RCNNDetector

from ..common.data.synthetic import dataloader
from ..common.models.faster_rcnn import tiny as _rcnn
from ..common.models.reldn import model
from ..common.optim import AdamW as optimizer
from ..common.optim import cosine as lr_multiplier
from ..common.train import train

model.detector = L(RCNNDetector)(rcnn=_rcnn)
model.update(width=128, pool_size=4, max_boxes=24)
model.sampler.update(positives=48, total=192)
model.contrastive.pairs = 48

dataloader.train.total_batch_size = 4
optimizer.lr = 4e-3
train.update(max_iter=1200, output_dir="output/quick/reldn")
