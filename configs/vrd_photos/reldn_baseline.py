"""RelDN with the boxes and the schedule of the standard scorers beside it."""

from ..common.models.open_vocabulary_detector import detector as _detector
from ..common.models.reldn import model
from ..common.photo_scorer import dataloader, lr_multiplier, optimizer, train

model.detector = _detector
model.update(width=64, pool_size=1, max_boxes=30)
model.sampler.update(positives=32, total=192)
model.contrastive.pairs = 32

optimizer.lr = 5e-3
optimizer.params.lr_factors = {"*semantic*": 0.2, "*visual*": 0.1}
train.output_dir = "output/vrd_photos/reldn_baseline"
