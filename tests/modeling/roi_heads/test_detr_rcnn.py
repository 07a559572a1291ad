import numpy as np
import pytest
import torch
from detectron2.config import instantiate
from detectron2.structures import Boxes, Instances
from detectron2.utils.events import EventStorage

from benchmarks import box_ap
from sgg_plugin.engine.overrides import load_config
from tests.conftest import ROOT
from tests.relation_helpers import assert_every_gradient_is_finite, random_boxes

QUERIES = torch.tensor([[0.25, 0.5, 0.3, 0.6], [0.8, 0.2, 0.2, 0.2], [0.5, 0.5, 0.0, 0.1]])
IN_PIXELS = torch.tensor([[20.0, 10, 80, 40], [140, 5, 180, 15]])  # the third is empty


@pytest.fixture
def model():
    config = load_config(ROOT / "configs/coco_people/relation_rcnn.py")
    config.model.roi_heads.num_classes = 2
    model = instantiate(config.model)
    model.proposer.detr_outputs = lambda _: {"boxes": QUERIES, "encoder": torch.randn(3, 7, 256)}
    model.roi_heads.box_predictor.bbox_pred.weight.data.zero_()
    return model


def test_detections_are_the_queries_boxes_at_the_output_size(model):
    [output] = model.eval()([{"image": torch.zeros(3, 25, 100), "height": 50, "width": 200}])
    boxes = output["instances"].pred_boxes.tensor.detach().round().unique(dim=0)
    torch.testing.assert_close(boxes, IN_PIXELS)


def test_true_boxes_are_scaled_as_the_queries_are(model):
    targets = Instances((50, 200), gt_boxes=Boxes(IN_PIXELS), gt_classes=torch.tensor([0, 1]))
    with EventStorage() as storage:
        losses = model([{"image": torch.zeros(3, 50, 200), "instances": targets}])
    assert storage.latest()["roi_head/num_bg_samples"][0] == 0
    assert losses["loss_box_reg"] < 1e-4
    sum(losses.values()).backward()
    assert_every_gradient_is_finite(model)


@pytest.mark.parametrize("seed", range(3))
def test_a_resampled_ap_is_cocos_on_the_repeated_images(seed):
    torch.manual_seed(seed)
    truth = [(random_boxes(4), torch.ones(4), torch.randint(3, [4])) for _ in range(5)]
    detections = [
        (boxes.repeat(2, 1) + 3 * torch.rand(8, 4), torch.rand(8), classes.repeat(2))
        for boxes, _, classes in truth
    ]
    drawn = [0, 0, 0, 2, 4]
    repeated = box_ap.match(*([x[image] for image in drawn] for x in (truth, detections)), 4)
    [ap] = box_ap.resampled_ap(box_ap.match(truth, detections, 4), np.bincount(drawn)[None])
    assert ap == pytest.approx(box_ap.precisions(repeated).mean())
