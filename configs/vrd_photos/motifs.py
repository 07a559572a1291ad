"""Neural Motifs on the default model's frozen detector, on 500 of VRD's photos."""

from sgg_plugin.modeling import Motifs

from ..common.photo_scorer import dataloader, lr_multiplier, optimizer, small_model, train

model = small_model(Motifs, embedding_dim=32)
train.output_dir = "output/vrd_photos/motifs"
