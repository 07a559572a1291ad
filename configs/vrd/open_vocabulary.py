"""An open-vocabulary model from VRD's annotations alone: names and boxes, no pixels."""

from ..common.data.vrd import annotations_only as dataloader
from ..common.models.factorised import model
from ..common.optim import AdamW as optimizer
from ..common.optim import cosine as lr_multiplier
from ..common.train import train

dataloader.train.total_batch_size = 24
optimizer.update(lr=3e-3, weight_decay=0.1)
train.update(max_iter=3000, output_dir="output/vrd/open_vocabulary")
