"""The closed protocol: fine-tuning sees every class."""

from .prompt_soft import dataloader, lr_multiplier, model, optimizer, train

dataloader.novel.objects = []
train.output_dir = "output/vg150/prompt_soft_closed"
