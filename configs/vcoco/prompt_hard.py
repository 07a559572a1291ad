"""The hard prompt on V-COCO's photos, after vrm_pretrain.py."""

from sgg_plugin.modeling import HardPrompt

from ..common.data.vcoco import dataloader
from ..common.models.prompt import after, fine_tuning
from .vrm_pretrain import lr_multiplier, optimizer, train
from .vrm_pretrain import model as _pretrained

model = fine_tuning(_pretrained, HardPrompt)
model.max_boxes = 30
model.scorer.update(temperature=0.01, max_pairs=50)

dataloader.evaluator.evaluators[0].ks = [1, 2, 5, 10, 20, 50, 100]
dataloader.train.total_batch_size = 4
optimizer.lr = 2e-3
optimizer.params.lr_factors = {"scorer.projection.*": 0.5}
train.update(after(train.output_dir), max_iter=800, output_dir="output/vcoco/prompt_hard")
