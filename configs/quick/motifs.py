"""Neural Motifs and a tiny Faster R-CNN, trained together from scratch on the synthetic set."""

from detectron2.config import LazyCall as L

from sgg_plugin.data import count_relations
from sgg_plugin.modeling import Motifs, SceneGraphModel

from .reldn import dataloader, lr_multiplier, optimizer, train
from .reldn import model as _reldn

model = L(SceneGraphModel)(
    vocabulary=_reldn.vocabulary,
    detector=_reldn.detector,
    scorer=L(Motifs)(
        vocabulary="${..vocabulary}",
        counts=L(count_relations)(names="${dataloader.train.dataset.names}"),
        box_feature_dim=128,
        strides={"res3": 8},
        channels=48,
        hidden_dim=64,
        embedding_dim=32,
        union_dim=128,
        pool_size=4,
    ),
    sampler=_reldn.sampler,
    tasks=["sgdet", "sgcls", "predcls"],
    max_boxes=24,
)

train.output_dir = "output/quick/motifs"
