"""Transformer on the default model's frozen detector, on 500 of VRD's photos."""

from sgg_plugin.modeling import Transformer

from ..common.photo_scorer import dataloader, lr_multiplier, optimizer, small_model, train

model = small_model(Transformer, embedding_dim=32, object_layers=1, edge_layers=1, heads=4)
train.output_dir = "output/vrd_photos/transformer"
