"""The frequency prior alone, as a baseline for the scorers. It counts, and does not train."""

from .reldn_baseline import dataloader, lr_multiplier, model, optimizer, train

model.update(spatial=False, visual=False, skip=False, contrastive=None)
optimizer.lr = 0.0
train.update(max_iter=1, output_dir="output/vrd_photos/frequency")
