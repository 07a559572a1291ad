"""Every config builds its model, and RelDN's full recipes train on tiny data in its real layout."""

import json

import pytest
import torch
from detectron2.config import LazyCall as L
from detectron2.config import instantiate
from omegaconf import DictConfig, ListConfig

from sgg_plugin import Vocabulary, load_model
from sgg_plugin.checkpoint import describe_model
from sgg_plugin.engine.overrides import load_config
from sgg_plugin.engine.training import train
from sgg_plugin.modeling import TimmBackbone, TinyTextEncoder
from tests.conftest import ROOT

CONFIGS = ROOT / "configs"


def names(pattern):
    paths = (path.relative_to(CONFIGS) for path in CONFIGS.rglob(pattern))
    return sorted(str(path) for path in paths if path.parts[0] != "common")


def calls(node):
    """Every `LazyCall` in a config."""
    if isinstance(node, DictConfig) and "_target_" in node:
        yield node
    if isinstance(node, DictConfig | ListConfig):
        for child in node.values() if isinstance(node, DictConfig) else node:
            yield from calls(child)


def without_downloads(name):
    config = load_config(CONFIGS / name)
    for call in calls(config.model):
        if call._target_ is TimmBackbone:
            call.pretrained = False
    return config


@pytest.mark.parametrize("name", names("*.py"))
def test_it_builds_a_model_that_can_be_stored(name, standard_datasets, monkeypatch):
    monkeypatch.setattr(torch.nn.init, "_no_grad_uniform_", lambda tensor, *_: tensor)  # for speed
    config = without_downloads(name)
    if "weights" in config.model.get("detector", {}):
        config.model.detector.weights = None
    if name.startswith("own_data"):
        config.dataloader.train.dataset.names = str(ROOT / "examples/own_data/labels.csv")
    if name == "default_model.py":
        config.dataloader.train.dataset.names = ["vrd_train", "vcoco_full_trainval"]
    assert any(weights.requires_grad for weights in instantiate(config.model).parameters())
    assert "weights" not in describe_model(config).config["model"].get("detector", {})


def test_the_photo_recipes_take_the_default_models_detector():
    detector = instantiate(load_config(CONFIGS / "vrd_photos/reldn.py").model.detector)
    assert detector.head.box_deltas.weight.any()  # it starts at zero


def two_steps(config, folder):
    torch.manual_seed(0)
    config.train.update(max_iter=2, output_dir=str(folder))
    config.dataloader.train.total_batch_size = 1
    folder.mkdir(exist_ok=True)
    train(config)
    rows = map(json.loads, (folder / "metrics.json").read_text().splitlines())
    return {key: value for row in rows for key, value in row.items()}


def shrunk(name):
    config = without_downloads(name)
    rcnn = config.model.get("detector", {}).get("rcnn", config.model)
    if "bottom_up" in rcnn.backbone:
        rcnn.backbone.bottom_up.name = "test_resnet"
    rcnn.proposal_generator.post_nms_topk = [10, 10]
    rcnn.roi_heads.box_head.fc_dims = [8, 8]
    rcnn.roi_heads.box_predictor.input_shape.channels = 8
    config.optimizer.lr = 1e-6
    for loader in (config.dataloader.train, config.dataloader.test):
        loader.mapper.augmentations[0].short_edge_length = 64
    return config


@pytest.mark.parametrize("name", names("reldn_x101_fpn.py") + names("reldn_vgg16.py"))
def test_the_papers_recipe_trains_a_detector_and_then_relations(name, standard_datasets, tmp_path):
    detector = two_steps(shrunk(name.replace("/reldn_", "/faster_rcnn_")), tmp_path / "detector")
    assert "bbox/AP50" in detector
    config = shrunk(name)
    config.model.detector.weights = str(tmp_path / "detector/model")
    metrics = two_steps(config, tmp_path / "relations")
    assert metrics["loss_predicate"] > 0 and "loss_cls" not in metrics
    assert {key.split("/")[0] for key in metrics if "R@50" in key} == {"predcls", "sgcls", "sgdet"}


@pytest.mark.parametrize("scorer", ["motifs", "transformer", "vctree", "imp", "penet"])
def test_the_standard_scorers_recipes_train(scorer, standard_datasets, tmp_path):
    two_steps(shrunk("vg150/faster_rcnn_x101_fpn.py"), tmp_path / "detector")
    config = shrunk(f"vg150/{scorer}.py")
    config.model.detector.weights = str(tmp_path / "detector/model")
    config.model.scorer.update(hidden_dim=8, union_channels=4)
    config.model.max_boxes = 4
    assert {"loss_predicate", "sgdet/R@50"} < two_steps(config, tmp_path / "relations").keys()


@pytest.mark.parametrize(
    "name",
    [
        "vrd/reldn_geometry.py",
        "vrd/frequency.py",
        "vrd/open_vocabulary.py",
        "vcoco/reldn_detr.py",
        "default_model.py",
    ],
)
def test_the_small_recipes_train(name, standard_datasets, tmp_path):
    config = load_config(CONFIGS / name)
    if name == "default_model.py":  # its weights have a row for each name of the real datasets
        prior = load_model().scorer.prior
        names = dict(objects=list(prior.objects.rows), predicates=list(prior.predicates.rows))
        config.model.scorer.prior.known = L(Vocabulary)(**names)
    if "text_encoder" in config.model.get("scorer", {}):
        config.model.scorer.text_encoder = L(TinyTextEncoder)()
    for loader in (config.dataloader.train, config.dataloader.test):
        for resize in loader.mapper.augmentations:
            if "short_edge_length" in resize:
                resize.short_edge_length = 64
            if "smallest" in resize:
                resize.smallest = 64
    if name.startswith(("vcoco", "default")):
        config.model.detector.score_threshold = 0.9
    assert "predcls/R@50" in two_steps(config, tmp_path)
