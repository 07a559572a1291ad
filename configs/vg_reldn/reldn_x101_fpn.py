"""The paper's ResNeXt model on Visual Genome. Train faster_rcnn_x101_fpn.py first."""

from ..common.data.vg_reldn import dataloader
from ..common.reldn_recipe import reldn_on, resnext_101_fpn, schedule

model = reldn_on(resnext_101_fpn(), weights="output/vg_reldn/faster_rcnn_x101_fpn/model")
optimizer, lr_multiplier, train = schedule(62_723, "output/vg_reldn/reldn_x101_fpn")
dataloader.evaluator.evaluators[0].protocol = "reldn"
