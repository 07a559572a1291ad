import pytest
import skimage.data
import torch
from detectron2.config import instantiate
from detectron2.structures import Boxes

from sgg_plugin import SggError
from sgg_plugin.modeling import DetrDetector, GivenBoxes, RCNNDetector, TimmBackbone
from tests.scenes import quick_config


@pytest.fixture
def rcnn():
    torch.manual_seed(0)
    return instantiate(quick_config().model.detector.rcnn)


def test_the_cache_skips_the_detector_and_is_never_stale(rcnn, tmp_path):
    cached, passes = RCNNDetector(rcnn, frozen=True, cache_dir=tmp_path), []
    rcnn.backbone.register_forward_hook(lambda *_: passes.append(1))
    image, other = torch.randint(255, (2, 3, 64, 64), dtype=torch.uint8)

    def runs(image):
        passes.clear()
        cached([image])
        return bool(passes)

    assert [runs(image), runs(image), runs(other), runs(image.flip(2))] == [True, False, True, True]
    fresh, stored = RCNNDetector(rcnn, frozen=True)([image]), cached([image])
    torch.testing.assert_close(stored.features, fresh.features)
    assert torch.equal(
        stored.detections[0].pred_boxes.tensor, fresh.detections[0].pred_boxes.tensor
    )

    rcnn.roi_heads.box_predictor.test_nms_thresh = 0.3
    assert [runs(image), runs(image)] == [True, False]
    rcnn.roi_heads.box_predictor.box2box_transform.weights = [1.0] * 4
    assert runs(image)
    rcnn.load_state_dict({name: tensor * 2 for name, tensor in rcnn.state_dict().items()})
    assert runs(image)


def test_a_frozen_detector_stays_as_it_is_but_its_copy_trains(rcnn):
    rcnn.backbone.stem.requires_grad_(False)
    detector = RCNNDetector(rcnn, frozen=True).train()
    assert not any(module.training for module in detector.modules())
    assert not any(weights.requires_grad for weights in detector.parameters())
    trains = {
        name
        for name, weights in detector.copy_backbone().named_parameters()
        if weights.requires_grad
    }
    assert {name.split(".")[1] for name in trains} == {"res2", "res3"}


def test_a_bgr_network_gets_bgr(rcnn):
    image = torch.randint(255, (3, 32, 32), dtype=torch.uint8)
    expected = RCNNDetector(rcnn, frozen=True)([image.flip(0)]).features
    rcnn.input_format = "BGR"
    detector = RCNNDetector(rcnn, frozen=True)
    torch.testing.assert_close(detector([image]).features, expected)
    torch.testing.assert_close(detector.copy_backbone().eval()([image]).features, expected)


def test_a_timm_backbone_reports_its_maps_and_freezes_early_stages():
    detector = GivenBoxes(TimmBackbone("resnet10t", ["res3", "res5"], freeze_at=2))
    features = detector([torch.zeros(3, 64, 96)]).features
    for name, shape in detector.output_shape().items():
        assert features[name].shape == (1, shape.channels, 64 // shape.stride, 96 // shape.stride)
    trains = {
        name.split(".")[2] for name, weights in detector.named_parameters() if weights.requires_grad
    }
    assert trains == {"layer2", "layer3", "layer4"}


def test_detr_finds_the_cup_and_names_given_boxes():
    detector = DetrDetector()
    seen = detector([torch.from_numpy(skimage.data.coffee()).permute(2, 0, 1)])
    [found] = seen.detections
    cup = found.pred_classes.tolist().index(detector.names.index("cup"))
    assert found.scores[cup] > 0.9
    assert found.pred_boxes.tensor[cup].tolist() == pytest.approx([172, 17, 410, 305], abs=25)
    assert seen.features["encoder"].shape == (1, 256, 13, 19)
    scores, _ = detector.classify(seen, [Boxes(torch.tensor([[180.0, 30, 400, 290]]))])
    assert detector.names[scores.argmax()] == "cup"
    assert len(detector.names) == 80 and not detector.state_dict()


def test_a_model_that_cannot_be_had_gets_a_remedy(tmp_path):
    with pytest.raises(SggError, match="HF_HOME"):
        DetrDetector(str(tmp_path / "absent"))([torch.zeros(3, 32, 32)])
