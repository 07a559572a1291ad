"""Neural Motifs and a tiny Faster R-CNN, trained together from scratch on the synthetic set."""

from sgg_plugin.modeling import Motifs

from ..common.quick_scorer import dataloader, lr_multiplier, optimizer, small_model, train

model = small_model(Motifs, embedding_dim=32)
train.output_dir = "output/quick/motifs"
