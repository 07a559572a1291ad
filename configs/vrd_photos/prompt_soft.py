"""The soft prompt on 500 of VRD's photos, after vrm_pretrain.py. 30 object classes are novel."""

from sgg_plugin.modeling import SoftPrompt

from ..common.data.open_vocabulary import withhold
from ..common.data.vrd_photos import dataloader
from ..common.models.prompt import after, fine_tuning
from .vrm_pretrain import lr_multiplier, optimizer, train
from .vrm_pretrain import model as _pretrained

model = fine_tuning(_pretrained, SoftPrompt)
model.tasks = ["predcls"]  # the detector has been trained on the novel classes
model.scorer.update(temperature=0.02, max_pairs=30)
model.scorer.pretrained_weight = 0.0  # 2,000 captions teach it too few predicates

withhold(dataloader, "objects")
dataloader.train.total_batch_size = 8
optimizer.lr = 2e-3
train.update(after(train.output_dir), max_iter=100, output_dir="output/vrd_photos/prompt_soft")
train.new_weights.append("scorer.decoder.*")  # without a mask token, it was not pre-trained
