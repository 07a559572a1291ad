import pytest
import torch
from detectron2.config import get_cfg
from detectron2.layers import ShapeSpec
from detectron2.modeling import build_roi_heads
from detectron2.structures import BitMasks, Boxes, Instances, Keypoints
from detectron2.utils.events import EventStorage
from torch import nn
from torch.nn import functional as F

from sgg_plugin.errors import SggError
from sgg_plugin.modeling.roi_heads import (
    RelationBoxHead,
    add_relation_head_config,
    train_duplicate_removal_only,
)
from sgg_plugin.modeling.roi_heads.hard_examples import hard_example_losses
from tests.relation_helpers import assert_every_gradient_is_finite, random_boxes, randomised

SIZE, CLASSES = (48, 64), 3
SMALL = {
    "ROI_HEADS.NUM_CLASSES": CLASSES,
    "ROI_HEADS.BATCH_SIZE_PER_IMAGE": 8,
    "ROI_HEADS.SCORE_THRESH_TEST": 0.001,
    "ROI_BOX_HEAD.NAME": "FastRCNNConvFCHead",
    "ROI_BOX_HEAD.NUM_FC": 2,
    "ROI_BOX_HEAD.FC_DIM": 32,
    "ROI_BOX_HEAD.POOLER_RESOLUTION": 2,
    "ROI_MASK_HEAD.CONV_DIM": 4,
    "ROI_KEYPOINT_HEAD.CONV_DIMS": (4,),
    "ROI_KEYPOINT_HEAD.NUM_KEYPOINTS": 1,
}
WITH_ALL_HEADS = {"MASK_ON": True, "KEYPOINT_ON": True}


@pytest.fixture(autouse=True)
def _seeded_with_event_storage():
    torch.manual_seed(0)
    with EventStorage():
        yield


def build(options=None, name="RelationROIHeads", add_keys=True):
    cfg = get_cfg()
    if add_keys:
        add_relation_head_config(cfg)
    for key, value in {"ROI_HEADS.NAME": name, **SMALL, **(options or {})}.items():
        cfg.merge_from_list([f"MODEL.{key}", value])
    cfg.freeze()
    return build_roi_heads(cfg, {"res4": ShapeSpec(channels=4, stride=8)})


def batch(proposal_counts, object_counts):
    """Features, proposals and targets. The first proposals lie near the objects."""
    proposals, targets = [], []
    for count, objects in zip(proposal_counts, object_counts, strict=True):
        boxes = random_boxes(max(count, objects)).float()
        true_boxes = Boxes(boxes[:objects] + 0.3)
        centres = F.pad(true_boxes.get_centers(), (0, 1), value=2)
        proposals.append(
            Instances(
                SIZE, proposal_boxes=Boxes(boxes[:count]), objectness_logits=torch.ones(count)
            )
        )
        targets.append(
            Instances(
                SIZE,
                gt_boxes=true_boxes,
                gt_classes=torch.randint(CLASSES, (objects,)),
                gt_masks=BitMasks(torch.ones(objects, *SIZE)),
                gt_keypoints=Keypoints(centres[:, None]),
            )
        )
    return {"res4": torch.randn(len(targets), 4, 6, 8)}, proposals, targets


def fields(detections):
    return [[x.pred_boxes.tensor, x.scores, x.pred_classes] for x in detections]


def test_the_name_alone_switches_everything_on():
    heads = build(add_keys=False)
    assert isinstance(heads.box_head, RelationBoxHead)
    assert set(heads(None, *batch([9], [2]))[1]) == {"loss_cls", "loss_box_reg", "loss_duplicate"}


@pytest.mark.parametrize("autocast", [False, True])
@pytest.mark.parametrize(
    ("proposals", "objects"),
    [([12, 5], [3, 1]), ([9, 0, 1], [0, 2, 1]), ([4], [0]), ([0], [2]), ([0, 0], [0, 0])],
)
@pytest.mark.parametrize(
    "options",
    [
        WITH_ALL_HEADS | {"ROI_BOX_HEAD.TRAIN_ON_PRED_BOXES": True, "ROI_BOX_HEAD.NUM_CONV": 1},
        {"ROI_BOX_HEAD.CLS_AGNOSTIC_BBOX_REG": True, "ROI_BOX_HEAD.BBOX_REG_LOSS_TYPE": "giou"},
        {"RELATION_HEAD.ENABLED": False},
        {"DUPLICATE_REMOVAL.ENABLED": False},
    ],
    ids=["masks and keypoints", "shared boxes", "plain head", "nms"],
)
def test_any_batch_trains_every_parameter_and_detects(options, proposals, objects, autocast):
    heads, inputs = build(options), batch(proposals, objects)
    with torch.autocast("cpu", torch.bfloat16, enabled=autocast):
        _, losses = heads(None, *inputs)
    sum(losses.values()).backward()
    assert all(loss.isfinite() for loss in losses.values())
    assert_every_gradient_is_finite(heads)

    with torch.no_grad(), torch.autocast("cpu", torch.bfloat16, enabled=autocast):
        detections, _ = heads.eval()(None, *inputs[:2])
    assert [len(instances) > 0 for instances in detections] == [count > 0 for count in proposals]
    for instances in detections:
        assert instances.scores.isfinite().all()
        assert (instances.pred_boxes.tensor <= torch.tensor([64, 48, 64, 48])).all()
        assert (
            instances.has("pred_masks") == instances.has("pred_keypoints") == ("MASK_ON" in options)
        )


def test_mask_and_keypoint_heads_learn():
    _, losses = build(WITH_ALL_HEADS)(None, *batch([9], [2]))
    assert losses["loss_mask"] > 0
    assert losses["loss_keypoint"] > 0


@torch.no_grad()
def test_no_image_affects_another():
    heads = randomised(build()).float().eval()
    features, proposals, _ = batch([9, 4], [0, 0])
    together, _ = heads(None, features, proposals)
    alone, _ = heads(None, {"res4": features["res4"][1:]}, proposals[1:])
    torch.testing.assert_close(fields(together[1:]), fields(alone), atol=1e-4, rtol=1e-4)


@torch.no_grad()
def test_proposals_see_no_true_box_and_given_boxes_are_classified_as_in_training():
    heads, logits = randomised(build()).float(), []
    heads.box_predictor.register_forward_hook(lambda _, __, output: logits.append(output[0]))
    features, proposals, targets = batch([20, 6], [3, 2])
    heads(None, features, proposals, targets)
    heads.eval()(None, features, proposals)
    first, first_true, second, second_true = logits[0].split([20, 3, 6, 2])
    torch.testing.assert_close(torch.cat([first, second]), logits[1], atol=1e-4, rtol=1e-4)

    true_boxes = [target.gt_boxes for target in targets]
    expected = torch.cat([first_true, second_true]).softmax(dim=1)
    box_features = heads.describe_boxes(features, true_boxes, [x.proposal_boxes for x in proposals])
    torch.testing.assert_close(heads.box_predictor(box_features)[0].softmax(dim=1), expected)


def test_true_boxes_are_no_candidates_for_duplicate_removal():
    _, losses = build()(None, *batch([0], [3]))
    assert losses["loss_duplicate"] == 0


def test_duplicate_loss_reaches_the_classifier_and_the_features_but_not_the_regressor():
    heads, (features, *rest) = build(), batch([9], [2])
    features["res4"].requires_grad_()
    heads(None, features, *rest)[1]["loss_duplicate"].backward()
    assert features["res4"].grad.any()
    assert heads.box_predictor.cls_score.weight.grad.any()
    assert heads.box_predictor.bbox_pred.weight.grad is None


@torch.no_grad()
def test_with_a_faster_rcnns_weights_and_nms_it_is_that_faster_rcnn():
    standard = randomised(build(name="StandardROIHeads")).float().eval()
    heads = build({"DUPLICATE_REMOVAL.USE_NMS": True}).eval()
    assert not heads.load_state_dict(standard.state_dict(), strict=False).unexpected_keys
    inputs = batch([20, 6], [0, 0])[:2]
    torch.testing.assert_close(fields(heads(None, *inputs)[0]), fields(standard(None, *inputs)[0]))


@torch.no_grad()
def test_no_nms_follows_learned_removal():
    features, [proposals], _ = batch([1], [0])
    [found], _ = build().eval()(None, features, [proposals[[0, 0, 0, 0]]])
    assert found.pred_classes.bincount().tolist() == [4] * CLASSES


def test_the_box_losses_take_the_hardest_examples_of_each_image():
    def labelled(classes):
        boxes = Boxes(torch.tensor([[0.0, 0, 9, 9]] * len(classes)))
        return Instances(
            SIZE, proposal_boxes=boxes, gt_boxes=boxes, gt_classes=torch.tensor(classes)
        )

    predictor = build({"ROI_BOX_HEAD.CLS_AGNOSTIC_BBOX_REG": True}).box_predictor
    logits, deltas = torch.zeros(6, CLASSES + 1), torch.zeros(6, 4)
    logits[:, 0] = torch.tensor([-9, 5, 4, -2, 0, 8])
    deltas[1, 0] = 6  # well classified, badly placed
    proposals = [labelled([-1, 0, 0, 0, 0]), labelled([0])]
    losses = hard_example_losses(predictor, (logits, deltas), proposals, per_image=2)
    expected = F.cross_entropy(logits[[1, 3, 5]], torch.zeros(3, dtype=torch.long))
    assert losses == {"loss_cls": pytest.approx(expected), "loss_box_reg": pytest.approx(6 / 3)}


def test_duplicate_removal_trains_alone_on_a_frozen_detector():
    model = nn.ModuleDict({"backbone": nn.BatchNorm2d(4), "heads": build()})
    before = {name: tensor.clone() for name, tensor in model.state_dict().items()}
    optimizer = torch.optim.SGD(train_duplicate_removal_only(model), lr=1, weight_decay=0.1)
    features, *rest = batch([9], [2])
    _, losses = model.train().heads(None, {"res4": model.backbone(features["res4"])}, *rest)
    sum(losses.values()).backward()
    optimizer.step()
    changed = {
        name for name, tensor in model.state_dict().items() if not tensor.equal(before[name])
    }
    assert changed
    assert all(name.startswith("heads.duplicate_removal.") for name in changed)

    with pytest.raises(SggError, match="no duplicate removal"):
        train_duplicate_removal_only(build({"DUPLICATE_REMOVAL.ENABLED": False}))
