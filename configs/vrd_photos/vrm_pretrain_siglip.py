"""vrm_pretrain.py with SigLIP's text encoder."""

from detectron2.config import LazyCall as L

from sgg_plugin.modeling import SiglipTextEncoder

from .vrm_pretrain import dataloader, lr_multiplier, model, optimizer, train

model.encoders.text = L(SiglipTextEncoder)()
train.output_dir = "output/vrd_photos/vrm_pretrain_siglip"
