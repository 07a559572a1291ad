"""`RCNNDetector` on each kind of ROI heads that detectron2 has."""

import pytest
import torch
from detectron2.config import LazyCall as L
from detectron2.config import instantiate
from detectron2.layers import ShapeSpec
from detectron2.modeling import ResNet
from detectron2.modeling.backbone.resnet import BasicBlock
from detectron2.modeling.roi_heads import CascadeROIHeads, Res5ROIHeads
from detectron2.utils.events import EventStorage

from sgg_plugin import load_model
from sgg_plugin.checkpoint import describe_model, save_model
from sgg_plugin.modeling import RCNNDetector, RelationBoxHead, RelationROIHeads
from tests.scenes import quick_config

KINDS = ["standard", "res5", "cascade", "relation"]


def config_with(kind):
    config = quick_config()
    heads = config.model.detector.rcnn.roi_heads
    if kind == "res5":
        heads.update(_target_=Res5ROIHeads, in_features=heads.pop("box_in_features"))
        heads.pooler = heads.pop("box_pooler")
        del heads.box_head
        heads.res5 = L(ResNet.make_stage)(
            block_class=BasicBlock, num_blocks=1, in_channels=48, out_channels=16, norm="BN"
        )
        heads.box_predictor.input_shape = L(ShapeSpec)(channels=16)
    elif kind == "cascade":
        heads.box_predictor.num_classes = "${...num_classes}"
        heads._target_ = CascadeROIHeads
        for name in ("box_head", "box_predictor", "proposal_matcher"):
            heads[f"{name}s"] = [heads.pop(name)] * 2
    elif kind == "relation":
        heads._target_, heads.box_head._target_ = RelationROIHeads, RelationBoxHead
    return config


@pytest.mark.parametrize("kind", KINDS)
def test_it_trains_is_stored_and_does_all_three_tasks(kind, tmp_path):
    torch.manual_seed(0)
    config = config_with(kind)
    model, batch = instantiate(config.model), next(iter(instantiate(config.dataloader.train)))[:2]
    with EventStorage():
        sum(model(batch).values()).backward()
    assert all(weights.grad is not None for weights in model.parameters())
    assert model.detector.rcnn.roi_heads.training
    save_model(model, describe_model(config), tmp_path / "model")
    with torch.no_grad():
        [output] = load_model(tmp_path / "model")(batch[:1])
    assert all(len(task["relations"]) for task in (output, *output["other_tasks"]))


@torch.no_grad()
@pytest.mark.parametrize("kind", KINDS)
def test_class_probabilities_are_the_heads_own(kind):
    torch.manual_seed(0)
    rcnn = instantiate(config_with(kind).model.detector.rcnn)
    for name, weights in rcnn.roi_heads.named_parameters():
        if "bbox_pred" in name:  # so that a detection's box is its proposal's
            weights.zero_()
        elif "cls_score" in name:
            weights.normal_()
    detector = RCNNDetector(rcnn, frozen=True)
    outputs = detector(list(torch.randint(255, (2, 3, 64, 64))))
    probabilities, features = detector.classify(outputs, [x.pred_boxes for x in outputs.detections])
    for name, values in [("class_probabilities", probabilities), ("box_features", features)]:
        expected = torch.cat([x.get(name) for x in outputs.detections])
        torch.testing.assert_close(values, expected, atol=1e-4, rtol=1e-3)
    for x in outputs.detections:
        own_class = x.class_probabilities[torch.arange(len(x)), x.pred_classes]
        assert len(x) > 0
        torch.testing.assert_close(own_class, x.scores, atol=1e-4, rtol=1e-3)
