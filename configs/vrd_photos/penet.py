"""PE-Net on the default model's frozen detector, on 500 of VRD's photos."""

from sgg_plugin.modeling import PENet

from ..common.photo_scorer import dataloader, lr_multiplier, optimizer, small_model, train

model = small_model(PENet, embedding_dim=32, dropout=0.0)
train.output_dir = "output/vrd_photos/penet"
