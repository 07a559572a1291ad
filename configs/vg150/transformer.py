"""Transformer with the reference's settings. Train faster_rcnn_x101_fpn.py first."""

from sgg_plugin.modeling import Transformer

from ..common.scorer_recipe import model_of, schedule

model = model_of(Transformer)
dataloader, optimizer, lr_multiplier, train = schedule(
    "transformer", lr_per_image=0.001, images=16, drops=[10_000], max_iter=16_000
)
