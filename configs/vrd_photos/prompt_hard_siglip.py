"""prompt_hard.py with SigLIP's text encoder, after vrm_pretrain_siglip.py."""

from ..common.models.prompt import after
from .prompt_hard import dataloader, lr_multiplier, model, optimizer, train
from .vrm_pretrain_siglip import model as _pretrained
from .vrm_pretrain_siglip import train as _pretraining

model.scorer.encoders = _pretrained.encoders
model.scorer.with_names = False  # whole sentences would take a CPU hours
train.update(after(_pretraining.output_dir), output_dir="output/vrd_photos/prompt_hard_siglip")
