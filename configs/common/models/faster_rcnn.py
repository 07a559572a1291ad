"""Faster R-CNNs with as many classes as the training data has, and the model zoo's."""

from detectron2.config import LazyCall as L
from detectron2.layers import ShapeSpec
from detectron2.modeling import FPN, GeneralizedRCNN, ResNet, StandardROIHeads
from detectron2.modeling.anchor_generator import DefaultAnchorGenerator
from detectron2.modeling.backbone.fpn import LastLevelMaxPool
from detectron2.modeling.backbone.resnet import BasicBlock, BasicStem
from detectron2.modeling.box_regression import Box2BoxTransform
from detectron2.modeling.matcher import Matcher
from detectron2.modeling.poolers import ROIPooler
from detectron2.modeling.proposal_generator.rpn import RPN, StandardRPNHead
from detectron2.modeling.roi_heads import FastRCNNConvFCHead, FastRCNNOutputLayers

from sgg_plugin.data import count_classes
from sgg_plugin.modeling import RCNNDetector, TimmBackbone, ZooRCNN
from sgg_plugin.modeling.detectors.zoo import zoo_classes, zoo_weights


def faster_rcnn(backbone, strides, channels, anchor_sizes, pool_size=7, width=1024):
    """An R-CNN for RGB images, with the model zoo's anchors and RoIAlign.

    `strides` maps feature names to strides. The box head pools from the first four.
    """
    pooled = list(strides)[:4]
    return L(GeneralizedRCNN)(
        pixel_mean=[123.675, 116.28, 103.53],
        pixel_std=[58.395, 57.12, 57.375],
        input_format="RGB",
        backbone=backbone,
        proposal_generator=L(RPN)(
            in_features=list(strides),
            anchor_generator=L(DefaultAnchorGenerator)(
                strides=list(strides.values()),
                sizes=anchor_sizes,
                aspect_ratios=[0.5, 1.0, 2.0],
                offset=0.0,
            ),
            head=L(StandardRPNHead)(in_channels=channels, num_anchors=3 * len(anchor_sizes[0])),
            anchor_matcher=L(Matcher)(
                thresholds=[0.3, 0.7], labels=[0, -1, 1], allow_low_quality_matches=True
            ),
            box2box_transform=L(Box2BoxTransform)(weights=[1.0, 1.0, 1.0, 1.0]),
            pre_nms_topk=[2000, 1000],
            post_nms_topk=[1000, 1000],
            batch_size_per_image=256,
            positive_fraction=0.5,
            nms_thresh=0.7,
        ),
        roi_heads=L(StandardROIHeads)(
            num_classes=L(count_classes)(names="${dataloader.train.dataset.names}"),
            proposal_matcher=L(Matcher)(thresholds=[0.5], labels=[0, 1]),
            batch_size_per_image=512,
            positive_fraction=0.25,
            box_in_features=pooled,
            box_pooler=L(ROIPooler)(
                scales=[1 / strides[name] for name in pooled],
                output_size=pool_size,
                sampling_ratio=0,
                pooler_type="ROIAlignV2",
            ),
            box_head=L(FastRCNNConvFCHead)(
                input_shape=L(ShapeSpec)(channels=channels, height=pool_size, width=pool_size),
                conv_dims=[],
                fc_dims=[width, width],
            ),
            box_predictor=L(FastRCNNOutputLayers)(
                input_shape=L(ShapeSpec)(channels=width),
                num_classes="${..num_classes}",
                box2box_transform=L(Box2BoxTransform)(weights=[10.0, 10.0, 5.0, 5.0]),
                cls_agnostic_bbox_reg=False,
                test_score_thresh=0.05,
                test_nms_thresh=0.5,
                test_topk_per_image=100,
            ),
        ),
    )


def centred(rcnn):
    """Anchors at the cells' centres and 2 x 2 samples a bin, for a network unlike the zoo's.

    Weights fit only the anchors and the samples that they were trained with.
    """
    rcnn.proposal_generator.anchor_generator.offset = 0.5
    rcnn.roi_heads.box_pooler.sampling_ratio = 2
    return rcnn


def zoo_detector(name, fine_tune=False):
    """A trained R-CNN of detectron2's model zoo, such as "COCO-Detection/faster_rcnn_R_50_FPN_3x".

    It is frozen and keeps its classes, or with `fine_tune` learns those of the training data.
    """
    names = zoo_classes(name)
    detector = L(RCNNDetector)(rcnn=L(ZooRCNN)(name=name), weights=zoo_weights(name))
    if fine_tune:
        detector.rcnn.num_classes = L(count_classes)(names="${dataloader.train.dataset.names}")
        detector.new_weights = ["*.box_predictor.*"]
    else:
        detector.update(frozen=True, names=names)
    return detector


def timm_fpn(name):
    """Faster R-CNN with a feature pyramid on one of timm's ImageNet networks."""
    pyramid = L(FPN)(
        bottom_up=L(TimmBackbone)(name=name, pretrained=True),
        in_features=["res2", "res3", "res4", "res5"],
        out_channels=256,
        top_block=L(LastLevelMaxPool)(),
    )
    strides = {f"p{level}": 2**level for level in range(2, 7)}
    sizes = [[8 * stride] for stride in strides.values()]
    return centred(faster_rcnn(pyramid, strides, 256, sizes))


# For the synthetic set. It sees about 70 pixels around a box, less than half an image.
tiny = faster_rcnn(
    backbone=L(ResNet)(
        stem=L(BasicStem)(out_channels=24, norm="BN"),
        stages=[
            [L(BasicBlock)(in_channels=24, out_channels=24, norm="BN")],
            [L(BasicBlock)(in_channels=24, out_channels=48, stride=2, norm="BN")],
        ],
        out_features=["res3"],
    ),
    strides={"res3": 8},
    channels=48,
    anchor_sizes=[[18]],
    pool_size=4,
    width=128,
)
centred(tiny)
tiny.proposal_generator.anchor_generator.aspect_ratios = [1.0]
tiny.proposal_generator.head.num_anchors = 1
tiny.proposal_generator.update(pre_nms_topk=[150, 150], post_nms_topk=[64, 64])
tiny.roi_heads.update(batch_size_per_image=64, positive_fraction=0.5)
tiny.roi_heads.box_predictor.cls_agnostic_bbox_reg = True
