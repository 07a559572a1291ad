"""A small scorer and a tiny Faster R-CNN, trained together from scratch on the synthetic set."""

from detectron2.config import LazyCall as L

from sgg_plugin.modeling import RCNNDetector

from .data.synthetic import dataloader
from .models.faster_rcnn import tiny as _rcnn
from .models.scorers import scene_graph_model
from .optim import AdamW as optimizer
from .optim import cosine as lr_multiplier
from .train import train

dataloader.train.total_batch_size = 4
optimizer.lr = 4e-3
train.max_iter = 250


def small_model(scorer, **options):
    sizes = dict(feature_dim=128, pool_size=4, union_channels=24, hidden_dim=64)
    model = scene_graph_model(scorer, L(RCNNDetector)(rcnn=_rcnn), **sizes, **options)
    model.sampler.update(positives=32, total=96)
    model.max_boxes = 20
    return model
