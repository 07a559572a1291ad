"""The detector for reldn_x101_fpn.py."""

from ..common.data.openimages_v4 import dataloader
from ..common.reldn_recipe import resnext_101_fpn, schedule

model = resnext_101_fpn()
optimizer, lr_multiplier, train = schedule(80_930, "output/openimages/faster_rcnn_x101_fpn")
