"""The paper's recipe on the standard VG150 split. Train faster_rcnn_x101_fpn.py first."""

from ..common.data.vg150 import dataloader
from ..common.reldn_recipe import reldn_on, resnext_101_fpn, schedule

model = reldn_on(resnext_101_fpn(), weights="output/vg150/faster_rcnn_x101_fpn/model")
optimizer, lr_multiplier, train = schedule(62_723, "output/vg150/reldn_x101_fpn")
model.overlapping_only = False  # as the standard protocol has it
