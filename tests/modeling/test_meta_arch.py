from dataclasses import replace

import numpy as np
import pytest
import torch
from detectron2.config import get_cfg
from detectron2.engine import DefaultPredictor
from detectron2.modeling import build_model
from detectron2.utils.events import EventStorage

from sgg_plugin import GraphVisualizer, SggError, Vocabulary
from sgg_plugin.data import load_annotations
from sgg_plugin.modeling import RelDN, add_sgg_config
from sgg_plugin.structures import to_scene_graph
from tests.scenes import quick_model


@pytest.fixture(scope="module")
def quick():
    return quick_model()


def with_boxes(record, count):
    rows = torch.arange(count)
    return record | dict(
        instances=record["instances"][rows], relations=record["relations"].among(rows)
    )


def same(first, second):
    fields = "boxes", "labels", "object_scores", "pairs", "predicates", "relation_scores"
    first, second = to_scene_graph({}, first), to_scene_graph({}, second)
    return all(np.array_equal(getattr(first, field), getattr(second, field)) for field in fields)


@torch.no_grad()
def test_sgdet_is_identical_without_annotations(quick):
    model, [record, *_] = quick
    [annotated] = model.eval()([record])
    [bare] = model.inference([{"image": record["image"]}], "sgdet")
    assert len(bare["relations"]) > 0
    assert same(annotated, bare)


@torch.no_grad()
def test_one_pass_serves_all_three_tasks(quick):
    model, [record, *_] = quick
    [sgdet] = model.eval()([record | {"height": 288, "width": 432}])
    sgcls, predcls = sgdet["other_tasks"]
    assert [output["task"] for output in (sgdet, sgcls, predcls)] == ["sgdet", "sgcls", "predcls"]
    truth = record["instances"]
    for output in (sgcls, predcls):
        scaled = truth.gt_boxes.tensor * torch.tensor([3, 2, 3, 2])
        torch.testing.assert_close(output["instances"].pred_boxes.tensor, scaled)
        assert len(output["relations"].pairs.unique(dim=0)) == len(truth) * (len(truth) - 1)
    assert torch.equal(predcls["instances"].pred_classes, truth.gt_classes)


@torch.no_grad()
def test_sgcls_does_not_read_the_labels(quick):
    model, [record, *_] = quick
    relabelled = with_boxes(record, len(record["instances"]))
    relabelled["instances"].gt_classes = record["instances"].gt_classes.flip(0)
    assert same(*(model.eval().inference([inputs], "sgcls")[0] for inputs in (record, relabelled)))


@torch.no_grad()
def test_labels_go_by_name_and_missing_ones_are_filled_in(quick):
    model, [record, *_] = quick
    record = with_boxes(record, 3) | {"vocabulary": Vocabulary(["unicorn", "sun"])}
    record["instances"].gt_classes = torch.tensor([1, 0, -1])
    labels = to_scene_graph({}, model.eval().inference([record], "predcls")[0]).labels
    assert labels[:2] == ["sun", "unicorn"]
    assert labels[2] in model.vocabulary.objects


@torch.no_grad()
def test_a_closed_model_can_be_narrowed_but_not_widened(quick):
    model, batch = quick
    narrowed = Vocabulary(model.vocabulary.objects, ["picks", "above"])
    ranker = replace(model.ranker, top_k=10**4, predicates_per_pair=[None])
    whole, part = (
        to_scene_graph({}, model.eval().inference(batch[:1], "predcls", names, ranker)[0])
        for names in (None, narrowed)
    )
    expected = whole.select_relations([name in narrowed.predicates for name in whole.predicates])
    assert np.array_equal(part.relation_scores, expected.relation_scores)
    with pytest.raises(SggError, match="without the predicate 'eat'"):
        model.inference(batch, "predcls", Vocabulary(["sun"], ["eat"]))


@pytest.mark.parametrize("count", [0, 1, 2])  # the first two boxes are unrelated
@pytest.mark.parametrize("precision", [torch.float32, torch.bfloat16])
def test_sparse_images_train_every_weight_and_predict(count, precision):
    model, batch = quick_model(f"model.train_on_detections={count == 2}")
    record = with_boxes(batch[0], count)
    record["instances"].gt_boxes.tensor[1:] = 5  # and one is empty
    with torch.autocast("cpu", torch.bfloat16, precision == torch.bfloat16), EventStorage():
        losses = model([record])
        with torch.no_grad():
            [output] = model.eval()([record])
    sum(losses.values()).backward()
    assert all(loss.isfinite() for loss in losses.values())
    assert all(weights.grad.isfinite().all() for weights in model.parameters())
    for other in output["other_tasks"]:
        assert (len(other["relations"]) > 0) == (count == 2)
        assert other["relations"].scores.isfinite().all()


@torch.no_grad()
def test_no_detection_gives_an_empty_graph():
    model, batch = quick_model("model.detector.rcnn.roi_heads.box_predictor.test_score_thresh=1.0")
    [output] = model.eval().inference(batch[:1], "sgdet", features=True)
    assert len(output["instances"]) == len(output["relations"]) == 0


@torch.no_grad()
def test_the_overlap_filter():
    model, batch = quick_model("model.overlapping_only=True", "model.max_boxes=30")
    graph = to_scene_graph({}, model.eval().inference(batch[:1], "sgdet")[0])
    subjects, objects = graph.boxes[graph.pairs.T]
    assert len(subjects) > 0
    assert (subjects[:, :2] < objects[:, 2:]).all() and (objects[:, :2] < subjects[:, 2:]).all()


def test_yacs_builds_it_for_the_default_predictor():
    cfg = get_cfg()
    add_sgg_config(cfg)
    settings = """MODEL.META_ARCHITECTURE RelDN MODEL.DEVICE cpu MODEL.RESNETS.DEPTH 18
        MODEL.RESNETS.RES2_OUT_CHANNELS 64 MODEL.ROI_HEADS.NAME StandardROIHeads
        MODEL.ROI_BOX_HEAD.NAME FastRCNNConvFCHead MODEL.ROI_BOX_HEAD.NUM_FC 2
        MODEL.ROI_BOX_HEAD.FC_DIM 16 MODEL.ROI_BOX_HEAD.POOLER_RESOLUTION 2
        MODEL.PIXEL_STD [99.,99.,99.] INPUT.MIN_SIZE_TEST 64 DATASETS.TRAIN ("synthetic_val",)"""
    cfg.merge_from_list(settings.split())
    torch.manual_seed(0)
    model = build_model(cfg)
    assert isinstance(model, RelDN)
    assert model.vocabulary == load_annotations("synthetic_val").vocabulary
    assert model.scorer.semantic.bias.any()
    photo = np.full((50, 70, 3), 99, np.uint8)
    output = DefaultPredictor(cfg)(photo)
    assert output["instances"].image_size == (50, 70)
    drawn = [text.get_text() for text in GraphVisualizer(photo).draw_graph(output).ax.texts]
    assert to_scene_graph({}, output).predicates[0] in drawn
