"""RelDN on the default model's frozen detector, on 500 of VRD's photos."""

from ..common.data.vrd_photos import dataloader
from ..common.models.open_vocabulary_detector import detector
from ..common.models.reldn import model
from ..common.optim import AdamW as optimizer
from ..common.optim import cosine as lr_multiplier
from ..common.train import train

model.detector = detector
model.update(width=64, pool_size=1, max_boxes=70)
model.sampler.update(positives=32, total=192)
model.contrastive.pairs = 32

dataloader.evaluator.evaluators[0].protocol = "reldn"
dataloader.train.total_batch_size = 4
optimizer.lr = 1e-2
# At a higher rate, the visual module lowers recall on held-out photos.
optimizer.params.lr_factors = {"*semantic*": 0.1, "*visual*": 0.01}
train.update(max_iter=500, output_dir="output/vrd_photos/reldn")
