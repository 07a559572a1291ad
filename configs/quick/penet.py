"""PE-Net and a tiny Faster R-CNN, trained together from scratch on the synthetic set."""

from sgg_plugin.modeling import PENet

from ..common.quick_scorer import dataloader, lr_multiplier, optimizer, small_model, train

model = small_model(PENet, embedding_dim=32, dropout=0.0)
optimizer.params.lr_factors = {"scorer.*box_head*": 0.1, "*merge_levels*": 0.1}
model.sampler.total = 24
train.update(max_iter=450, output_dir="output/quick/penet")
