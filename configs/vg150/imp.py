"""IMP with the reference's settings. Train faster_rcnn_x101_fpn.py first."""

from sgg_plugin.modeling import IMP

from ..common.scorer_recipe import model_of, schedule

model = model_of(IMP)
dataloader, optimizer, lr_multiplier, train = schedule(
    "imp", lr_per_image=0.01, images=12, drops=[30_000, 40_000], max_iter=50_000
)
optimizer.params.lr_factors = {"scorer.roi_features.*": 0.1}
