"""RelDN on the tiny Relation Network: pairs are made of the boxes that learned removal keeps."""

from ..common.models.relation_networks import steady_attention
from .relation_rcnn import model as _rcnn
from .reldn import dataloader, lr_multiplier, model, optimizer, train

model.detector.rcnn = _rcnn
# The scene graph model makes pairs of every detection, so it gets only the likely ones.
model.detector.rcnn.roi_heads.box_predictor.test_score_thresh = 0.05

optimizer.params.lr_factors = {"detector.*": 0.5, **steady_attention()}
train.output_dir = "output/quick/reldn_relation_rcnn"
