"""The stages of the prompt method. Both take the same detector and the same encoders."""

from detectron2.config import LazyCall as L

from sgg_plugin.data import dataset_vocabulary
from sgg_plugin.modeling import (
    PairSampler,
    PromptSGG,
    RCNNDetector,
    TripletRanker,
    VisualRelationPretraining,
)


def object_finder(rcnn):
    """The R-CNN with a single class, so that it knows no name. Boxes get theirs from text."""
    detector = L(RCNNDetector)(rcnn=rcnn, names=["object"], frozen=False)
    detector.rcnn.roi_heads.num_classes = 1
    return detector


def pretraining(detector, encoders):
    return L(VisualRelationPretraining)(
        detector=detector,
        encoders=encoders,
        masked_token=True,
        length=4,
        mask_rate=0.15,
        near_misses=0,
        max_captions=64,
    )


def fine_tuning(pretrained, prompt):
    """`prompt` is HardPrompt or SoftPrompt, on the parts of the `pretraining` model."""
    model = L(PromptSGG)(
        vocabulary=L(dataset_vocabulary)(names="${dataloader.train.dataset.names}"),
        detector=pretrained.detector,
        scorer=L(prompt)(encoders=pretrained.encoders, temperature=0.07, max_pairs=200),
        tasks=["sgdet", "sgcls", "predcls"],
        sampler=L(PairSampler)(positives=64, total=1024),
        ranker=L(TripletRanker)(top_k=100, chunk_size=1024),
        max_boxes=100,
        train_on_detections=False,
    )
    if "frozen" in model.detector:
        model.detector.frozen = True
    return model


def after(pretraining_dir):
    """The `train` settings that hand the pre-trained weights over."""
    return dict(
        init_checkpoint=f"{pretraining_dir}/model_final.pth",
        new_weights=["scorer.relatedness.*", "scorer.projection.*"],
        unused_weights=["scorer.decoder.*"],  # by the hard prompt
    )
