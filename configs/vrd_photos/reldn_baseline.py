"""RelDN with the boxes and the schedule of the standard scorers beside it."""

from ..common.photo_scorer import dataloader, lr_multiplier, optimizer, train
from .reldn import model

model.max_boxes = 30

optimizer.lr = 5e-3
optimizer.params.lr_factors = {"*semantic*": 0.2, "*visual*": 0.1}
train.output_dir = "output/vrd_photos/reldn_baseline"
