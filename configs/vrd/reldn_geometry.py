"""RelDN's semantic and spatial modules on VRD's annotations. It opens no image."""

from ..common.data.vrd import annotations_only as dataloader
from ..common.models.reldn import model
from ..common.optim import AdamW as optimizer
from ..common.optim import cosine as lr_multiplier
from ..common.train import train

model.update(visual=False, skip=False, tasks=["predcls"])

dataloader.train.total_batch_size = 32
optimizer.lr = 5e-3
optimizer.params.lr_factors = {"*semantic*": 0.2}
train.update(max_iter=2000, output_dir="output/vrd/reldn_geometry")
