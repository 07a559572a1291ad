"""RelDN on a frozen DETR, on V-COCO's photos."""

from detectron2.config import LazyCall as L

from sgg_plugin.modeling import DetrDetector

from ..common.data.vcoco import dataloader
from ..common.models.reldn import model
from ..common.optim import AdamW as optimizer
from ..common.optim import cosine as lr_multiplier
from ..common.train import train

model.detector = L(DetrDetector)(cache_dir="${train.output_dir}/detector_cache")
model.update(width=128, pool_size=3, max_boxes=30)
model.sampler.update(positives=32, total=192)
model.contrastive.pairs = 32

# These photos have few objects, so at K = 20 nearly every pair is in.
dataloader.evaluator.evaluators[0].ks = [1, 2, 5, 10, 20, 50, 100]
optimizer.lr = 2e-3
optimizer.params.lr_factors = {"*semantic*": 0.2, "*visual*": 0.1}
train.update(max_iter=500, output_dir="output/vcoco/reldn_detr")
