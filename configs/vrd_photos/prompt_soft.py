"""The soft prompt on 500 of VRD's photos, after vrm_pretrain.py. 30 object classes are novel."""

from sgg_plugin.modeling import SoftPrompt

from .prompt_hard import dataloader, lr_multiplier, model, optimizer, train

model.scorer.update(_target_=SoftPrompt, temperature=0.02)
model.scorer.pretrained_weight = 1.0  # its own cosines with new names are arbitrary

train.update(max_iter=150, output_dir="output/vrd_photos/prompt_soft")
train.new_weights.append("scorer.decoder.*")  # without a mask token, it was not pre-trained
