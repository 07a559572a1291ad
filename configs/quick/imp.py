"""IMP and a tiny Faster R-CNN, trained together from scratch on the synthetic set."""

from sgg_plugin.modeling import IMP

from ..common.quick_scorer import dataloader, lr_multiplier, optimizer, small_model, train

model = small_model(IMP)
optimizer.params.lr_factors = {"scorer.roi_features.*": 0.1}  # or their growth saturates the GRUs
train.output_dir = "output/quick/imp"
