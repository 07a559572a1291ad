"""A small scorer on the default model's frozen detector, on 500 of VRD's photos."""

from .data.vrd_photos import dataloader
from .models.open_vocabulary_detector import detector as _detector
from .models.scorers import scene_graph_model
from .optim import AdamW as optimizer
from .optim import cosine as lr_multiplier
from .train import train

dataloader.train.total_batch_size = 4
optimizer.lr = 2e-3
optimizer.params.lr_factors = {"*frequencies*": 0.2, "*_head.*": 0.1, "*merge_levels*": 0.1}
train.max_iter = 500


def small_model(scorer, **options):
    # So few photos cannot teach a better classifier than the detector's.
    sizes = dict(feature_dim=128, pool_size=3, union_channels=16, hidden_dim=64, relabel=False)
    model = scene_graph_model(scorer, _detector, **sizes, **options)
    model.sampler.update(positives=32, total=128)
    model.max_boxes = 30
    return model
