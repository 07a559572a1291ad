"""The detector for reldn_vgg16.py."""

from ..common.data.vg_reldn import dataloader
from ..common.reldn_recipe import schedule, vgg_16

model = vgg_16()
optimizer, lr_multiplier, train = schedule(62_723, "output/vg_reldn/faster_rcnn_vgg16")
