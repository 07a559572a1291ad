"""The settings in which the recipes must follow the papers' authors."""

import pytest
import timm
import torch
from detectron2.config import instantiate
from timm.models.vgg import VGG

from sgg_plugin import SggError, read_annotations
from sgg_plugin.engine.overrides import load_config
from tests.conftest import ROOT
from tests.formats import samples


def recipe(name):
    return load_config(ROOT / f"configs/{name}.py")


@pytest.mark.parametrize(
    ("name", "iterations"),
    [
        ("faster_rcnn_r101", 469_000),
        ("relation_rcnn_r101", 469_000),
        ("relation_fpn_r101", 469_000),
        ("duplicate_removal_r101", 176_000),
    ],
)
def test_the_coco_recipes_train_as_long_as_the_authors(name, iterations):
    config = recipe(f"coco/{name}")
    assert config.dataloader.train.total_batch_size == 4
    assert config.train.max_iter == pytest.approx(iterations, abs=500)
    multiplier = instantiate(config.lr_multiplier)
    assert [multiplier(0.66), multiplier(0.67)] == pytest.approx([1, 0.1])


@pytest.mark.parametrize("dataset", ["vrd", "vg_reldn"])
def test_the_vgg_recipes_keep_6000_proposals_and_fetch_imagenet_once(dataset):
    first = recipe(f"{dataset}/faster_rcnn_vgg16").model
    second = recipe(f"{dataset}/reldn_vgg16").model.detector.rcnn
    for rcnn in (first, second):
        assert rcnn.proposal_generator.pre_nms_topk == [6000, 6000]
    assert first.roi_heads.box_head.pretrained and not second.roi_heads.box_head.pretrained


def test_the_vgg_box_head_computes_imagenets_fc6_and_fc7(monkeypatch):
    vgg = VGG([8, "M"], mlp_ratio=1 / 256).eval()
    for weights in vgg.parameters():
        torch.nn.init.normal_(weights, std=0.1)
    networks = {("vgg16.tv_in1k", True): vgg}
    monkeypatch.setattr(timm, "create_model", lambda name, pretrained: networks[name, pretrained])
    head = recipe("vrd/faster_rcnn_vgg16").model.roi_heads.box_head
    head.input_shape.channels, head.fc_dims = 8, [16, 4096]
    rois = torch.randn(5, 8, 7, 7)
    torch.testing.assert_close(instantiate(head)(rois), vgg.pre_logits(rois).flatten(1))

    head.fc_dims = [16, 16]
    with pytest.raises(SggError, match="pretrained=False"):
        instantiate(head)


@pytest.mark.parametrize("name", ["faster_rcnn_x101_fpn", "reldn_x101_fpn"])
def test_the_open_images_recipes_read_v4(name):
    loaders = recipe(f"openimages/{name}").dataloader
    names = loaders.train.dataset.names, loaders.test.dataset.names
    assert names == ("openimages_v4_train", "openimages_v4_val")


@pytest.mark.parametrize("has_detections", [True, False])
def test_v4s_predicates_come_from_rel_9_predicates(has_detections, tmp_path):
    path = samples.reldn(tmp_path, "val").rename(tmp_path / "rel_only_annotations_val.json")
    if not has_detections:
        (tmp_path / "detections_val.json").unlink()
        samples.save(tmp_path / "objects.json", samples.OBJECTS)
    expected = read_annotations(path)
    (tmp_path / "predicates.json").rename(tmp_path / "rel_9_predicates.json")
    annotations = read_annotations(path)
    assert annotations.vocabulary.predicates == tuple(samples.PREDICATES)
    assert annotations.notes == expected.notes
    for graph, expected_graph in zip(annotations.graphs, expected.graphs, strict=True):
        assert graph.triplets() == expected_graph.triplets()
        assert (graph.boxes == expected_graph.boxes).all()
