"""The paper's VGG model on Visual Genome. Train faster_rcnn_vgg16.py first."""

from ..common.data.vg_reldn import dataloader
from ..common.reldn_recipe import reldn_on, schedule, vgg_16

model = reldn_on(vgg_16(), weights="output/vg_reldn/faster_rcnn_vgg16/model")
optimizer, lr_multiplier, train = schedule(62_723, "output/vg_reldn/reldn_vgg16")
model.spatial = False
dataloader.evaluator.evaluators[0].protocol = "reldn"
