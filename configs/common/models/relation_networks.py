"""The detectors of the Relation Networks paper, and the changes that make a Relation Network."""

from detectron2.config import LazyCall as L
from detectron2.modeling import FPN, ResNet
from detectron2.modeling.backbone.fpn import LastLevelMaxPool
from detectron2.modeling.backbone.resnet import BasicStem, BottleneckBlock

from sgg_plugin.modeling.roi_heads import DuplicateRemoval, RelationBoxHead, RelationROIHeads

from .faster_rcnn import centred, faster_rcnn


def add_relation_head(rcnn, **options):
    rcnn.roi_heads._target_ = RelationROIHeads
    rcnn.roi_heads.box_head.update(_target_=RelationBoxHead, **options)


def add_duplicate_removal(rcnn, **options):
    rcnn.roi_heads._target_ = RelationROIHeads
    rcnn.roi_heads.duplicate_removal = L(DuplicateRemoval)(
        in_features="${..box_predictor.input_shape.channels}", **options
    )
    rcnn.roi_heads.use_nms = False
    rcnn.roi_heads.box_predictor.test_score_thresh = 0.001


def steady_attention():
    """`lr_factors` for Adam. At its full rate the head's attention logits grow until training
    breaks down, and duplicate removal often fails to learn to compare ranks."""
    slow = ["relations.*.query", "relations.*.key", "duplicate_removal.*_embedding"]
    return {f"*.{layers}.*": 0.1 for layers in slow}


def dilated_r101():
    """One map of stride 16, reduced to 256 channels; 300 proposals and 128 hard examples."""
    backbone = L(FPN)(bottom_up=_resnet101(dilated=True), in_features=["res5"], out_channels=256)
    rcnn = _for_coco(centred(faster_rcnn(backbone, {"p4": 16}, 256, [[64, 128, 256, 512]])))
    rcnn.proposal_generator.update(pre_nms_topk=[6000, 6000], post_nms_topk=[300, 300])
    rcnn.roi_heads.batch_size_per_image = 128
    return rcnn


def fpn_r101():
    """A feature pyramid; 1,000 proposals and 512 hard examples."""
    backbone = L(FPN)(
        bottom_up=_resnet101(dilated=False),
        in_features=["res2", "res3", "res4", "res5"],
        out_channels=256,
        top_block=L(LastLevelMaxPool)(),
    )
    strides = {f"p{level}": 2**level for level in range(2, 7)}
    return _for_coco(
        faster_rcnn(backbone, strides, 256, [[8 * stride] for stride in strides.values()])
    )


def _for_coco(rcnn):
    rcnn.update(input_format="BGR", pixel_mean=[103.53, 116.28, 123.675], pixel_std=[1.0] * 3)
    rcnn.roi_heads.update(_target_=RelationROIHeads, num_classes=80)  # for hard example mining
    rcnn.roi_heads.box_predictor.update(cls_agnostic_bbox_reg=True, test_score_thresh=0.001)
    return rcnn


def _resnet101(dilated):
    def stage(blocks, in_channels, out_channels, stride, dilation=1):
        return L(ResNet.make_stage)(
            block_class=BottleneckBlock,
            num_blocks=blocks,
            stride_per_block=[stride] + [1] * (blocks - 1),
            dilation=dilation,
            in_channels=in_channels,
            bottleneck_channels=out_channels // 4,
            out_channels=out_channels,
            stride_in_1x1=True,
            norm="FrozenBN",
        )

    last = stage(3, 1024, 2048, 1, dilation=2) if dilated else stage(3, 1024, 2048, 2)
    return L(ResNet)(
        stem=L(BasicStem)(norm="FrozenBN"),
        stages=[stage(3, 64, 256, 1), stage(4, 256, 512, 2), stage(23, 512, 1024, 2), last],
        out_features=["res2", "res3", "res4", "res5"],
        freeze_at=2,
    )
