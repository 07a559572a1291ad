"""The detector for reldn_vgg16.py."""

from ..common.data.vrd import dataloader
from ..common.reldn_recipe import schedule, vgg_16

model = vgg_16()
optimizer, lr_multiplier, train = schedule(7_560, "output/vrd/faster_rcnn_vgg16")
