"""The soft prompt on the synthetic set, after vrm_pretrain.py. Three shapes are novel."""

from sgg_plugin.modeling import SoftPrompt

from ..common.data.open_vocabulary import withhold
from ..common.data.synthetic import dataloader
from ..common.models.prompt import after, fine_tuning
from .vrm_pretrain import lr_multiplier, optimizer, train
from .vrm_pretrain import model as _pretrained

model = fine_tuning(_pretrained, SoftPrompt)
model.scorer.pretrained_weight = 1.0  # the captions use every predicate

withhold(dataloader)
dataloader.novel.objects = ["red square", "green disc", "blue triangle"]
dataloader.train.total_batch_size = 4
optimizer.lr = 5e-3
train.update(after(train.output_dir), max_iter=400, output_dir="output/quick/prompt_soft")
