"""Transformer and a tiny Faster R-CNN, trained together from scratch on the synthetic set."""

from sgg_plugin.modeling import Transformer

from ..common.quick_scorer import dataloader, lr_multiplier, optimizer, small_model, train

model = small_model(Transformer, embedding_dim=32, object_layers=1, edge_layers=1, heads=4)
train.update(max_iter=350, output_dir="output/quick/transformer")
