"""PE-Net with the reference's settings. Train faster_rcnn_x101_fpn.py first."""

from sgg_plugin.modeling import PENet

from ..common.scorer_recipe import model_of, schedule

model = model_of(PENet)
dataloader, optimizer, lr_multiplier, train = schedule(
    "penet", lr_per_image=0.001, images=8, drops=[28_000, 48_000], max_iter=60_000
)
model.sampler.update(positives=128, total=512)
