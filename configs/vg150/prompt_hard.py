"""The hard prompt on VG150, after vrm_pretrain.py. 30% of the object classes are novel."""

from sgg_plugin.modeling import HardPrompt

from ..common.data.open_vocabulary import withhold
from ..common.data.vg150 import dataloader
from ..common.models.prompt import after, fine_tuning
from .vrm_pretrain import lr_multiplier, optimizer, train
from .vrm_pretrain import model as _pretrained

model = fine_tuning(_pretrained, HardPrompt)
model.detector.rcnn.backbone.bottom_up.pretrained = False  # the checkpoint has it
model.scorer.temperature = 0.01

withhold(dataloader, "objects")
dataloader.train.total_batch_size = 16
optimizer.lr = 5e-4
train.update(after(train.output_dir), max_iter=20_000, output_dir="output/vg150/prompt_hard")
