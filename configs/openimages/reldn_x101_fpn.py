"""The paper's recipe on Open Images V4. Train faster_rcnn_x101_fpn.py first."""

from ..common.data.openimages_v4 import dataloader
from ..common.reldn_recipe import reldn_on, resnext_101_fpn, schedule

model = reldn_on(resnext_101_fpn(), weights="output/openimages/faster_rcnn_x101_fpn/model")
optimizer, lr_multiplier, train = schedule(80_930, "output/openimages/reldn_x101_fpn")
dataloader.evaluator.evaluators[0].protocol = "openimages"
