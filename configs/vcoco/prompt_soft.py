"""The soft prompt on V-COCO's photos, after vrm_pretrain.py."""

from sgg_plugin.modeling import SoftPrompt

from ..common.data.vcoco import dataloader
from ..common.models.prompt import after, fine_tuning
from .vrm_pretrain import lr_multiplier, optimizer, train
from .vrm_pretrain import model as _pretrained

model = fine_tuning(_pretrained, SoftPrompt)
model.max_boxes = 30
model.scorer.update(temperature=0.02, max_pairs=50)

dataloader.evaluator.evaluators[0].ks = [1, 2, 5, 10, 20, 50, 100]
dataloader.train.total_batch_size = 4
optimizer.lr = 2e-3
optimizer.params.lr_factors = {"scorer.decoder.*": 0.5}
train.update(after(train.output_dir), max_iter=400, output_dir="output/vcoco/prompt_soft")
