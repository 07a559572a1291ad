"""IMP and a tiny Faster R-CNN, trained together from scratch on the synthetic set."""

from sgg_plugin.modeling import IMP

from ..common.quick_scorer import dataloader, lr_multiplier, optimizer, small_model, train

model = small_model(IMP)
train.output_dir = "output/quick/imp"
