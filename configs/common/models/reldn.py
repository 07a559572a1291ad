from detectron2.config import LazyCall as L

from sgg_plugin.data import count_predicates, count_relations, dataset_vocabulary
from sgg_plugin.modeling import (
    ContrastiveLosses,
    GivenBoxes,
    LongTail,
    PairSampler,
    RelDN,
    TripletRanker,
)

model = L(RelDN)(
    vocabulary=L(dataset_vocabulary)(names="${dataloader.train.dataset.names}"),
    counts=L(count_relations)(
        names="${dataloader.train.dataset.names}", overlapping_only="${..overlapping_only}"
    ),
    detector=L(GivenBoxes)(),
    tasks=["sgdet", "sgcls", "predcls"],
    semantic=True,
    spatial=True,
    visual=True,
    skip=True,
    second_backbone=False,
    width=1024,
    pool_size=7,
    contrastive=L(ContrastiveLosses)(weights=[1.0, 0.5, 0.1], margin=0.2, pairs=128),
    sampler=L(PairSampler)(positives=512, total=2048),
    ranker=L(TripletRanker)(top_k=100, chunk_size=1024),
    long_tail=L(LongTail)(counts=L(count_predicates)(names="${dataloader.train.dataset.names}")),
    overlapping_only=False,
    max_boxes=100,
    train_on_detections=True,
)
