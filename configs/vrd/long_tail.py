"""The factorised scorer on VRD's annotations, trained and adjusted for rare predicates."""

from detectron2.config import LazyCall as L

from sgg_plugin.data import count_predicates
from sgg_plugin.modeling import LongTail

from .open_vocabulary import dataloader, lr_multiplier, model, optimizer, train

model.long_tail = L(LongTail)(counts=L(count_predicates)(names="${dataloader.train.dataset.names}"))
model.long_tail.update(reweighting=0.3, balance=0.15)  # chosen on a fifth of the training set
train.output_dir = "output/vrd/long_tail"
