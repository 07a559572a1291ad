"""The RelDN paper's two stages: train a detector, then freeze it and train the relations.

Both take 8 images a step in all, on any number of GPUs that divides 8.
"""

from copy import deepcopy

from detectron2.config import LazyCall as L

from sgg_plugin.modeling import RCNNDetector, TimmBackbone, VGGBoxHead

from .models.faster_rcnn import centred, faster_rcnn, timm_fpn
from .models.reldn import model as reldn
from .optim import SGD, stepped
from .train import train as defaults


def resnext_101_fpn():
    rcnn = timm_fpn("resnext101_64x4d.gluon_in1k")
    rcnn.backbone.bottom_up.freeze_at = 2
    return rcnn


def vgg_16():
    backbone = L(TimmBackbone)(
        name="vgg16.tv_in1k", out_features=["res4"], pretrained=True, freeze_at=1
    )
    rcnn = centred(faster_rcnn(backbone, {"res4": 16}, 512, [[32, 64, 128, 256, 512]], width=4096))
    rcnn.proposal_generator.pre_nms_topk = [6000, 6000]  # all from one map, not from each of five
    rcnn.roi_heads.box_head.update(
        _target_=VGGBoxHead, name="${...backbone.name}", pretrained="${...backbone.pretrained}"
    )
    return rcnn


def schedule(max_iter, output_dir):
    """The optimiser, the learning rate's multiplier and the `train` section."""
    optimizer, train = deepcopy(SGD), deepcopy(defaults)
    optimizer.params.lr_factors = {"*bias": 2.0, "*second_backbone*": 0.1, "*union_head*": 0.1}
    train.update(max_iter=max_iter, output_dir=output_dir)
    return optimizer, stepped([round(max_iter * 6 / 9), round(max_iter * 8 / 9)], max_iter), train


def reldn_on(rcnn, weights):
    model = deepcopy(reldn)
    model.detector = L(RCNNDetector)(rcnn=rcnn, frozen=True, weights=weights)
    backbone = model.detector.rcnn.backbone
    backbone.get("bottom_up", backbone).pretrained = False  # `weights` holds them
    model.update(second_backbone=True, overlapping_only=True)
    model.width = "${.detector.rcnn.roi_heads.box_head.fc_dims[0]}"
    return model
