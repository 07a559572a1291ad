"""30% of the predicates are novel, as well as 30% of the object classes."""

from .prompt_soft import dataloader, lr_multiplier, model, optimizer, train

dataloader.novel.predicates = dataloader.novel.objects
dataloader.novel.predicates.kind = "predicates"
train.output_dir = "output/vg150/prompt_soft_novel_predicates"
