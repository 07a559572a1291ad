"""Scene-Graph-Benchmark's recipe for VG150, on the detector of vg150/faster_rcnn_x101_fpn.py."""

from copy import deepcopy

from detectron2.config import LazyCall as L

from sgg_plugin.engine.optimizer import clipped_sgd
from sgg_plugin.modeling import RCNNDetector

from .data.scene_graphs import scene_graph_loaders
from .models.scorers import scene_graph_model
from .optim import SGD, stepped
from .reldn_recipe import resnext_101_fpn
from .train import train as defaults


def model_of(scorer):
    """For SGDet alone, since the reference trains each task apart: set `model.tasks`."""
    rcnn = resnext_101_fpn()
    rcnn.backbone.bottom_up.pretrained = False  # `weights` holds them
    rcnn.roi_heads.box_predictor.update(
        test_score_thresh=0.01, test_nms_thresh=0.3, test_topk_per_image=80
    )
    weights = "output/vg150/faster_rcnn_x101_fpn/model"
    model = scene_graph_model(scorer, L(RCNNDetector)(rcnn=rcnn, frozen=True, weights=weights))
    model.scorer.feature_dim = "${..detector.rcnn.roi_heads.box_head.fc_dims[0]}"
    model.tasks = ["sgdet"]
    return model


def schedule(name, lr_per_image, images, drops, max_iter):
    """The `dataloader`, `optimizer`, `lr_multiplier` and `train` sections."""
    dataloader = scene_graph_loaders("vg150_train", "vg150_test", short_side=600, long_side=1000)
    dataloader.train.total_batch_size = images
    optimizer, train = deepcopy(SGD), deepcopy(defaults)
    optimizer.update(_target_=clipped_sgd, max_norm=5.0, lr=lr_per_image * images)
    train.update(max_iter=max_iter, output_dir=f"output/vg150/{name}")
    return dataloader, optimizer, stepped(drops, max_iter, warmup_factor=0.1), train
