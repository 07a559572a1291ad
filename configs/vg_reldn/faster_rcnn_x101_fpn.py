"""The detector for reldn_x101_fpn.py."""

from ..common.data.vg_reldn import dataloader
from ..common.reldn_recipe import resnext_101_fpn, schedule

model = resnext_101_fpn()
optimizer, lr_multiplier, train = schedule(62_723, "output/vg_reldn/faster_rcnn_x101_fpn")
