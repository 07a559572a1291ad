"""The hard prompt on 500 of VRD's photos, after vrm_pretrain.py. 30 object classes are novel."""

from sgg_plugin.modeling import HardPrompt

from ..common.data.open_vocabulary import withhold
from ..common.data.vrd_photos import dataloader
from ..common.models.prompt import after, fine_tuning
from .vrm_pretrain import lr_multiplier, optimizer, train
from .vrm_pretrain import model as _pretrained

model = fine_tuning(_pretrained, HardPrompt)
model.tasks = ["predcls"]  # the detector has been trained on the novel classes
model.scorer.update(temperature=0.03, max_pairs=30)

withhold(dataloader, "objects")
dataloader.train.total_batch_size = 8
optimizer.lr = 2e-3
train.update(after(train.output_dir), max_iter=250, output_dir="output/vrd_photos/prompt_hard")
