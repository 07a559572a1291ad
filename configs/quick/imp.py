"""IMP and a tiny Faster R-CNN, trained together from scratch on the synthetic set."""

from sgg_plugin.modeling import IMP

from ..common.quick_scorer import dataloader, lr_multiplier, optimizer, small_model, train

model = small_model(IMP, iterations=1)
model.sampler.total = 32
# At the full rate, the features grow until they saturate the GRUs.
optimizer.params.lr_factors = {"scorer.*_head.*": 0.1, "*merge_levels*": 0.1}
train.update(max_iter=350, output_dir="output/quick/imp")
