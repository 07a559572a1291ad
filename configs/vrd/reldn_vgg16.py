"""The paper's model on VRD. Train faster_rcnn_vgg16.py first."""

from ..common.data.vrd import dataloader
from ..common.reldn_recipe import reldn_on, schedule, vgg_16

model = reldn_on(vgg_16(), weights="output/vrd/faster_rcnn_vgg16/model")
optimizer, lr_multiplier, train = schedule(7_560, "output/vrd/reldn_vgg16")
dataloader.evaluator.evaluators[0].protocol = "reldn"
