"""Starting from detectron2's model zoo, with its configs and random weights."""

import pickle

import pytest
import torch
from detectron2 import model_zoo
from detectron2.checkpoint import DetectionCheckpointer
from detectron2.config import CfgNode, instantiate
from detectron2.config import LazyCall as L
from detectron2.modeling import build_model
from detectron2.utils.events import EventStorage

from sgg_plugin import SggError, Vocabulary, load_model
from sgg_plugin.checkpoint import describe_model, save_model
from sgg_plugin.engine.overrides import load_config
from sgg_plugin.modeling import RCNNDetector, ZooRCNN, add_sgg_config
from sgg_plugin.modeling.detectors.zoo import zoo_classes
from sgg_plugin.modeling.weights import StrictCheckpointer, load_weights
from tests.conftest import ROOT
from tests.scenes import quick_config

FASTER = "COCO-Detection/faster_rcnn_R_50_FPN_1x.yaml"
MASK = "COCO-InstanceSegmentation/mask_rcnn_R_50_FPN_1x.yaml"
IMAGE = torch.randint(255, (3, 64, 96), generator=torch.Generator().manual_seed(0))
get_zoo_config = model_zoo.get_config


def narrow_zoo_config(name):
    """The zoo's config with thinner layers and fewer proposals. Its geometry is unchanged."""
    config = get_zoo_config(name)
    if isinstance(config, CfgNode):
        model = config.MODEL
        model.update(DEVICE="cpu")
        model.RESNETS.update(DEPTH=50, STEM_OUT_CHANNELS=32, RES2_OUT_CHANNELS=32)
        model.RESNETS.WIDTH_PER_GROUP = max(1, 32 // model.RESNETS.NUM_GROUPS)
        model.FPN.OUT_CHANNELS = model.ROI_BOX_HEAD.CONV_DIM = model.ROI_MASK_HEAD.CONV_DIM = 32
        model.ROI_BOX_HEAD.FC_DIM, model.ROI_KEYPOINT_HEAD.CONV_DIMS = 16, [4]
        model.RPN.update(POST_NMS_TOPK_TRAIN=8, POST_NMS_TOPK_TEST=8)
        model.ROI_HEADS.SCORE_THRESH_TEST, config.TEST.DETECTIONS_PER_IMAGE = 0.0, 12
    else:
        config.model.proposal_generator.post_nms_topk = [8, 8]
        config.model.roi_heads.box_predictor.update(test_score_thresh=0.0, test_topk_per_image=4)
    return config


@pytest.fixture(autouse=True)
def narrow_zoo(monkeypatch):
    monkeypatch.setattr(model_zoo, "get_config", narrow_zoo_config)


@torch.no_grad()
def trained(config, path):
    """The zoo's model, whose random weights are written to `path` as the zoo writes its own."""
    torch.manual_seed(1)
    model = build_model(config) if isinstance(config, CfgNode) else instantiate(config.model)
    for name, weights in model.state_dict().items():
        if name.endswith(("norm.weight", "norm.running_var")):  # keeps a deep network finite
            weights.uniform_(0.2, 0.8) if "weight" in name else weights.uniform_(0.8, 1.2)
        elif name.endswith("stem.conv1.weight"):
            weights *= model.pixel_std.mean() / 50
    state = {name: weights.numpy() for name, weights in model.state_dict().items()}
    path.write_bytes(pickle.dumps({"model": state, "__author__": "Detectron2 Model Zoo"}))
    return model.eval()


@torch.no_grad()
def assert_same_boxes(detections, zoo_model):
    [expected] = zoo_model.inference([{"image": IMAGE.flip(0)}], do_postprocess=False)  # BGR
    expected = expected[expected.pred_boxes.nonempty()]
    assert len(expected) > 0
    torch.testing.assert_close(detections.pred_boxes.tensor, expected.pred_boxes.tensor)
    torch.testing.assert_close(detections.scores, expected.scores)
    assert torch.equal(detections.pred_classes, expected.pred_classes)


def zoo_detector(tmp_path, *arguments):
    """The helper's result, from within a config, with the weights in `tmp_path`."""
    (tmp_path / "common").symlink_to(ROOT / "configs/common")
    (tmp_path / "config.py").write_text(
        f"from .common.models.faster_rcnn import zoo_detector\ndetector = zoo_detector{arguments}"
    )
    detector = load_config(tmp_path / "config.py").detector
    assert detector.weights == model_zoo.get_checkpoint_url(arguments[0])
    detector.weights = str(tmp_path / "zoo.pkl")
    return detector


@pytest.mark.parametrize(
    "name",
    [
        FASTER,
        "COCO-Detection/faster_rcnn_R_50_C4_1x.yaml",
        "COCO-Detection/faster_rcnn_R_50_DC5_1x.yaml",
        "COCO-InstanceSegmentation/mask_rcnn_X_101_32x8d_FPN_3x.yaml",
        "COCO-InstanceSegmentation/mask_rcnn_R_50_C4_1x.yaml",
        "COCO-Keypoints/keypoint_rcnn_R_50_FPN_1x.yaml",
        "Detectron1-Comparisons/faster_rcnn_R_50_FPN_noaug_1x.yaml",
        "LVISv0.5-InstanceSegmentation/mask_rcnn_R_50_FPN_1x.yaml",
        "Misc/cascade_mask_rcnn_R_50_FPN_1x.yaml",
        "Misc/mask_rcnn_R_50_FPN_3x_gn.yaml",
        "PascalVOC-Detection/faster_rcnn_R_50_C4.yaml",
        "new_baselines/mask_rcnn_regnety_4gf_dds_FPN_100ep_LSJ.py",
    ],
)
def test_a_zoo_detector_gives_the_zoo_models_boxes(name, tmp_path):
    zoo_model = trained(narrow_zoo_config(name), tmp_path / "zoo.pkl")
    detector = instantiate(zoo_detector(tmp_path, name, False))
    assert len(detector.names) == zoo_model.roi_heads.num_classes
    assert_same_boxes(detector([IMAGE]).detections[0], zoo_model)


def test_a_zoo_detector_is_stored_and_its_classes_are_matched_by_name(tmp_path):
    zoo_model, config = trained(narrow_zoo_config(MASK), tmp_path / "zoo.pkl"), quick_config()
    config.model.detector = zoo_detector(tmp_path, MASK.removesuffix(".yaml"), False)
    names = zoo_classes(MASK)
    config.model.update(counts=None, max_boxes=100)
    config.model.vocabulary = L(Vocabulary)(objects=["pants", *names[::-1]], predicates=["on"])
    save_model(instantiate(config.model), describe_model(config), tmp_path / "model")
    with torch.no_grad():
        [output] = load_model(tmp_path / "model")([{"image": IMAGE}])
    output["instances"].pred_classes = 80 - output["instances"].pred_classes
    assert names[16] == "dog"
    assert_same_boxes(output["instances"], zoo_model)


def test_the_projects_own_faster_rcnn_gives_the_zoo_models_boxes(tmp_path):
    config = get_zoo_config("COCO-Detection/faster_rcnn_R_101_FPN_3x.yaml")
    config.MODEL.update(DEVICE="cpu")
    config.MODEL.RPN.POST_NMS_TOPK_TEST, config.MODEL.ROI_HEADS.SCORE_THRESH_TEST = 8, 0.001
    zoo_model = trained(config, tmp_path / "zoo.pkl")
    rcnn = load_config(ROOT / "configs/coco/relation_fpn_r101.py").model
    rcnn.proposal_generator.post_nms_topk = [8, 8]
    rcnn.roi_heads.use_nms, rcnn.roi_heads.box_predictor.cls_agnostic_bbox_reg = True, False
    new_weights = ["*.relations.*", "*.duplicate_removal.*"]
    detector = RCNNDetector(
        instantiate(rcnn), weights=tmp_path / "zoo.pkl", new_weights=new_weights
    )
    with torch.no_grad():
        assert_same_boxes(detector.eval()([IMAGE]).detections[0], zoo_model)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("faster_rcnn", "has no model"),
        ("new_baselines/../common/train.py", "has no model"),
        ("COCO-Detection/retinanet_R_50_FPN_1x.yaml", "is not a Faster"),
        ("COCO-Detection/fast_rcnn_R_50_FPN_1x.yaml", "is not a Faster"),
    ],
)
def test_other_names_are_refused(name, message):
    with pytest.raises(SggError, match=message):
        ZooRCNN(name)


def test_unequal_class_counts_need_names():
    config = quick_config("model.detector.rcnn.roi_heads.num_classes=80")
    with pytest.raises(SggError, match=r"has 80 classes and the model \d+.*model\.detector\.names"):
        instantiate(config.model)
    config.model.detector.names = ["dog", "cat"]
    with pytest.raises(SggError, match="has 80 classes, but 2 names"):
        instantiate(config.model)


def test_a_coco_detector_is_fine_tuned_to_new_classes(tmp_path):
    zoo_model, config = trained(narrow_zoo_config(MASK), tmp_path / "zoo.pkl"), quick_config()
    config.model.detector = zoo_detector(tmp_path, MASK, True)
    model = instantiate(config.model)
    for name, weights in model.detector.rcnn.state_dict().items():
        assert "box_predictor" in name or torch.equal(weights, zoo_model.state_dict()[name])
    with EventStorage():
        model(next(iter(instantiate(config.dataloader.train)))[:1])["loss_cls"].backward()
    gradient = model.detector.rcnn.roi_heads.box_predictor.cls_score.weight.grad
    assert len(gradient) == 1 + len(model.vocabulary.objects) and gradient.any()
    assert "new_weights" not in describe_model(config).config["model"]["detector"]

    config.model.detector.frozen = True
    with pytest.raises(SggError, match="would stay random"):
        instantiate(config.model)


def test_a_misfit_recommends_only_the_keys_that_apply(tmp_path):
    trained(narrow_zoo_config(FASTER), path := tmp_path / "zoo.pkl")
    rcnn = ZooRCNN(FASTER, num_classes=3)
    with pytest.raises(SggError, match=r"model\.detector\.new_weights") as error:
        RCNNDetector(rcnn, weights=path)
    assert "train.new_weights" not in str(error.value)
    with pytest.raises(SggError, match=r"train\.new_weights"):
        StrictCheckpointer(rcnn, new_weights=[]).load(str(path))
    with pytest.raises(SggError, match="another shape") as error:
        load_weights(rcnn, path)
    assert "new_weights" not in str(error.value)


def yacs_model(name=MASK, architecture="RelDN", **options):
    cfg = narrow_zoo_config(name)
    add_sgg_config(cfg)
    cfg.MODEL.META_ARCHITECTURE, cfg.MODEL.RELDN.SECOND_BACKBONE = architecture, True
    cfg.MODEL.PROMPT.update(TEXT="tiny")
    cfg.MODEL.SGG.update(dict(OBJECTS=["dog", "person"], PREDICATES=["on"]) | options)
    return build_model(cfg)


def same_weights(first, second):
    pairs = zip(first.state_dict().values(), second.state_dict().values(), strict=True)
    return all(torch.equal(*pair) for pair in pairs)


@pytest.mark.parametrize("architecture", ["RelDN", "PromptSGG"])
def test_under_yacs_the_zoos_weights_reach_a_frozen_detector(architecture, tmp_path):
    zoo_model = trained(narrow_zoo_config(MASK), tmp_path / "zoo.pkl")
    model = yacs_model(MASK, architecture, FREEZE_DETECTOR=True, DETECTOR_OBJECTS=zoo_classes(MASK))
    DetectionCheckpointer(model).load(str(tmp_path / "zoo.pkl"))
    assert_same_boxes(model.detector([IMAGE.flip(0)]).detections[0], zoo_model)

    model = yacs_model(MASK, architecture, FREEZE_DETECTOR=True)
    with pytest.raises(SggError, match=r"cls_score.*MODEL\.SGG\.DETECTOR_OBJECTS"):
        DetectionCheckpointer(model).load(str(tmp_path / "zoo.pkl"))


def test_under_yacs_the_zoos_weights_start_the_detector_and_the_visual_module(tmp_path):
    zoo_model, model = trained(narrow_zoo_config(MASK), tmp_path / "zoo.pkl"), yacs_model()
    DetectionCheckpointer(model).load(str(tmp_path / "zoo.pkl"))
    visual = model.scorer.visual
    for backbone in (model.detector.rcnn.backbone, visual.second_backbone.backbone):
        assert same_weights(backbone, zoo_model.backbone)
    for head in (*visual.end_heads, visual.union_head):
        assert same_weights(head[2], zoo_model.roi_heads.box_head.fc2)

    other = yacs_model(
        DETECTOR_WEIGHTS=str(tmp_path / "zoo.pkl"), DETECTOR_NEW_WEIGHTS=["*predictor*"]
    )
    assert same_weights(other.scorer.visual.union_head, visual.union_head)

    batch = next(iter(instantiate(quick_config().dataloader.train)))[:1]
    names = batch[0]["vocabulary"]
    with EventStorage():  # a Mask R-CNN, on data without masks
        losses = yacs_model(OBJECTS=names.objects, PREDICATES=names.predicates)(batch)
    assert {"loss_cls", "loss_predicate"} <= losses.keys() and "loss_mask" not in losses


def imagenet_checkpoint(path):
    """Two layers of a ResNet and its classifier, under Caffe2's names."""
    shapes = dict(conv1_w=(32, 3, 7, 7), res3_0_branch2b_w=(64, 64, 3, 3), fc1000_w=(9, 9))
    blobs = {name: torch.randn(shape).numpy() for name, shape in shapes.items()}
    path.write_bytes(pickle.dumps(blobs))
    return blobs


def test_an_imagenet_checkpoint_starts_both_backbones(tmp_path):
    blobs, model = imagenet_checkpoint(tmp_path / "R-50.pkl"), yacs_model(FASTER)
    DetectionCheckpointer(model).load(str(tmp_path / "R-50.pkl"))
    for backbone in (model.detector.rcnn.backbone, model.scorer.visual.second_backbone.backbone):
        resnet = backbone.bottom_up
        assert (resnet.stem.conv1.weight.numpy() == blobs["conv1_w"]).all()
        assert (resnet.res3[0].conv2.weight.detach().numpy() == blobs["res3_0_branch2b_w"]).all()


def test_an_imagenet_checkpoint_spoils_no_trained_detector(tmp_path):
    imagenet_checkpoint(tmp_path / "R-50.pkl")
    trained(narrow_zoo_config(FASTER), tmp_path / "zoo.pkl")
    options = dict(DETECTOR_WEIGHTS=str(tmp_path / "zoo.pkl"), DETECTOR_OBJECTS=zoo_classes(FASTER))
    for model, message in [
        (yacs_model(FASTER, **options), "would overwrite"),
        (yacs_model(FASTER, FREEZE_DETECTOR=True), "frozen detector cannot learn"),
    ]:
        with pytest.raises(SggError, match=message):
            DetectionCheckpointer(model).load(str(tmp_path / "R-50.pkl"))


@pytest.mark.parametrize("released_names", [False, True])
def test_a_trained_second_backbone_keeps_its_own_weights(released_names, tmp_path):
    model, loaded = yacs_model(FASTER), yacs_model(FASTER)
    for weights in model.scorer.visual.parameters():
        weights.data += 1
    state = model.state_dict()
    if released_names:
        state = {name.removesuffix(".copy"): weights for name, weights in state.items()}
    torch.save(state, tmp_path / "model.pth")
    load_weights(loaded, tmp_path / "model.pth")
    assert same_weights(model, loaded)


@pytest.mark.parametrize("count", [2, 40])
def test_a_released_folder_with_unequal_class_counts_keeps_its_names(count, tmp_path, caplog):
    config = quick_config(f"model.detector.rcnn.roi_heads.num_classes={count}")
    config.model.detector.names = [f"name {number}" for number in range(count)]
    model, description = instantiate(config.model), describe_model(config)
    del description.config["model"]["detector"]["names"]
    save_model(model, description, tmp_path / "model")
    names, objects = load_model(tmp_path / "model").detector.names, model.vocabulary.objects
    assert len(names) == count and names[: len(objects)] == objects[:count]
    assert "by position" in caplog.text
