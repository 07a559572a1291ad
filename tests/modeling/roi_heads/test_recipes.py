"""The configs that use Relation Networks, and the examples of their page, run a step each."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
import torch
from detectron2.config import LazyConfig, instantiate
from detectron2.data import DatasetCatalog, MetadataCatalog
from detectron2.data.datasets import register_coco_instances
from detectron2.utils.events import EventStorage
from PIL import Image

from sgg_plugin.checkpoint import describe_model, load_model, save_model
from sgg_plugin.engine.training import evaluate

ROOT = Path(__file__).parents[3]


@pytest.fixture
def tiny_coco(tmp_path):
    Image.fromarray(np.random.default_rng(0).integers(0, 255, (64, 96, 3), np.uint8)).save(
        tmp_path / "1.jpg"
    )
    content = {
        "images": [dict(id=1, file_name="1.jpg", width=96, height=64)],
        "annotations": [
            dict(id=1, image_id=1, category_id=3, bbox=[5, 5, 50, 40], area=2000, iscrowd=0)
        ],
        "categories": [dict(id=number, name=str(number)) for number in range(1, 81)],
    }
    (tmp_path / "instances.json").write_text(json.dumps(content))
    register_coco_instances("tiny_coco", {}, str(tmp_path / "instances.json"), str(tmp_path))
    yield "tiny_coco"
    DatasetCatalog.remove("tiny_coco")
    MetadataCatalog.remove("tiny_coco")


def train_twice(config):
    """The model and its last losses."""
    torch.manual_seed(0)
    config.dataloader.train.update(total_batch_size=1, num_workers=0)
    model = config.optimizer.params.model = instantiate(config.model)
    optimizer, batches = instantiate(config.optimizer), iter(instantiate(config.dataloader.train))
    for _ in range(2):
        with EventStorage():
            losses = model(next(batches))
        optimizer.zero_grad()
        sum(losses.values()).backward()
        optimizer.step()
    assert all(loss.isfinite() for loss in losses.values())
    assert all(weights.grad is not None for weights in model.parameters() if weights.requires_grad)
    return model, losses


@pytest.mark.parametrize("path", sorted(ROOT.glob("configs/coco/*.py")), ids=lambda path: path.stem)
def test_coco_recipes_train_and_are_evaluated(path, tiny_coco, tmp_path):
    config = LazyConfig.load(str(path))
    config.train.output_dir, config.optimizer.lr = str(tmp_path), 1e-7
    config.model.pixel_std = [500.0] * 3  # random weights need a weak input to stay finite
    config.model.proposal_generator.post_nms_topk = [10, 10]
    if "pretrained" in config.model.backbone.bottom_up:
        config.model.backbone.bottom_up.pretrained = False
    for loader in (config.dataloader.train, config.dataloader.test):
        loader.dataset.names, loader.num_workers = tiny_coco, 0
        loader.mapper.augmentations[0].short_edge_length = 64
    model, losses = train_twice(config)
    assert ("loss_duplicate" in losses) == (path.stem != "faster_rcnn_r101")
    assert "AP50" in evaluate(config, model)["bbox"]


def test_reldn_scores_the_boxes_that_survive_and_can_be_stored(tmp_path):
    config = LazyConfig.load(str(ROOT / "configs/quick/reldn_relation_rcnn.py"))
    config.dataloader.train.dataset.names = "synthetic_val"
    predictor = config.model.detector.rcnn.roi_heads.box_predictor
    predictor.update(test_score_thresh=0, test_topk_per_image=7)
    trained, losses = train_twice(config)
    assert "loss_duplicate" in losses
    save_model(trained, describe_model(config), tmp_path / "model")
    model = load_model(tmp_path / "model")

    batch = next(iter(instantiate(config.dataloader.test)))
    with torch.no_grad():
        [output], [detected] = model(batch), trained.eval().detector.rcnn(batch)
    assert {other["task"] for other in output["other_tasks"]} == {"sgcls", "predcls"}
    assert len(output["relations"]) > 0
    assert len(output["instances"]) == 7
    torch.testing.assert_close(output["instances"].scores, detected["instances"].scores)


def test_the_examples_of_the_page_run():
    page = (ROOT / "docs/relation-networks.md").read_text()
    lazy, yacs, layer = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    names = {}
    exec(lazy, names)
    assert instantiate(names["model"].roi_heads).duplicate_removal is not None
    exec(yacs, names)
    assert names["model"].roi_heads.duplicate_removal is not None
    exec(layer, names)
    assert names["features"].shape == (2, 50, 256)


def test_a_prompt_model_finds_its_boxes_with_learned_removal():
    config = LazyConfig.load(str(ROOT / "configs/quick/prompt_hard.py"))
    heads = LazyConfig.load(str(ROOT / "configs/quick/relation_rcnn.py")).model.roi_heads
    heads.num_classes = 1
    heads.box_predictor.update(test_score_thresh=0, test_topk_per_image=7)
    config.model.detector.rcnn.roi_heads = heads
    model, _ = train_twice(config)

    batch = next(iter(instantiate(config.dataloader.test)))
    with torch.no_grad():
        [output], [detected] = model.eval()(batch), model.detector.rcnn(batch)
    boxes, survivors = (
        result["instances"].pred_boxes.tensor.tolist() for result in (output, detected)
    )
    assert len(output["relations"]) > 0
    assert sorted(boxes) == sorted(survivors)
