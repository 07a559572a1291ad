"""Motifs, Transformer, IMP, VCTree and PE-Net, on any detector."""

from detectron2.config import LazyCall as L

from sgg_plugin.data import count_predicates, count_relations, dataset_vocabulary
from sgg_plugin.modeling import IMP, LongTail, PairSampler, PENet, SceneGraphModel

_TRAINING_SET = "${dataloader.train.dataset.names}"


def scene_graph_model(scorer, detector, **options):
    """A model for all three tasks. `options` are the scorer's; by default it has the paper's."""
    if scorer not in (IMP, PENet):  # these have no frequency table
        options["counts"] = L(count_relations)(names=_TRAINING_SET, overlapping_only=True)
    return L(SceneGraphModel)(
        vocabulary=L(dataset_vocabulary)(names=_TRAINING_SET),
        detector=detector,
        scorer=L(scorer)(vocabulary="${..vocabulary}", **options),
        sampler=L(PairSampler)(positives=256, total=1024),
        long_tail=L(LongTail)(counts=L(count_predicates)(names=_TRAINING_SET)),
        tasks=["sgdet", "sgcls", "predcls"],
        max_boxes=80,
    )
