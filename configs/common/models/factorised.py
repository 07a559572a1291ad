from detectron2.config import LazyCall as L

from sgg_plugin.data import count_relations, dataset_vocabulary
from sgg_plugin.modeling import (
    FactorisedScorer,
    GivenBoxes,
    PairSampler,
    PromptSGG,
    SiglipTextEncoder,
)

model = L(PromptSGG)(
    vocabulary=L(dataset_vocabulary)(names="${dataloader.train.dataset.names}"),
    detector=L(GivenBoxes)(),
    scorer=L(FactorisedScorer)(
        text_encoder=L(SiglipTextEncoder)(),
        known=L(dataset_vocabulary)(names="${dataloader.train.dataset.names}"),
        counts=L(count_relations)(names="${dataloader.train.dataset.names}"),
        balance=0.0,
        members=4,
        width=128,
    ),
    sampler=L(PairSampler)(positives=64, total=128),
    tasks=["predcls"],
    train_on_detections=False,
)
