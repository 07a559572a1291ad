"""The zero-shot-object protocol. It trains as prompt_soft.py does, so it can evaluate that run."""

from ..common.data.open_vocabulary import test_among_novel
from .prompt_soft import dataloader, lr_multiplier, model, optimizer, train

test_among_novel(dataloader)
train.output_dir = "output/vg150/prompt_soft_zero_shot"
