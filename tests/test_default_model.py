"""The model that ships, on real photos and annotations."""

import numpy as np
import pytest
import skimage.data

import sgg_plugin
from sgg_plugin import SceneGraph
from sgg_plugin.checkpoint.model_folder import DEFAULT_MODEL
from sgg_plugin.engine.inference import GraphModel
from sgg_plugin.structures import to_scene_graph


@pytest.fixture(scope="module")
def model():
    return GraphModel()


def graph_of(model, pixels=None, boxes=None, **options):
    return to_scene_graph({}, model([model.prepare(pixels, boxes)], **options)[0])


def test_it_is_small():
    assert sum(path.stat().st_size for path in DEFAULT_MODEL.iterdir()) < 10_000_000


def test_a_rider_rides_and_a_bystander_does_not_and_nothing_is_downloaded():
    model = GraphModel()
    boxes = np.array([[250.0, 60, 350, 290], [130, 150, 480, 420], [560, 200, 620, 400]])
    scene = SceneGraph("", 640, 480, boxes, ["person", "horse", "person"])
    graph = graph_of(model, boxes=scene, predicates=["riding"])
    scores = dict(zip(map(tuple, graph.pairs.tolist()), graph.relation_scores, strict=True))
    assert scores[0, 1] > 0.5 > 0.15 > max(scores[2, 1], scores[1, 0])
    for pretrained in (model.model.scorer.objects.encoder.pretrained, model.model.detector.detr):
        assert "network" not in vars(pretrained)


@pytest.mark.parametrize("word", ["eating", "wearing", "petting"])
def test_a_single_predicate_does_not_inherit_the_score_of_another_relation(model, word):
    boxes = np.array([[250.0, 60, 350, 290], [130, 150, 480, 420]])
    scene = SceneGraph("", 640, 480, boxes, ["person", "horse"])
    assert graph_of(model, boxes=scene, predicates=[word]).relation_scores.max() < 0.2


def test_letter_case_does_not_hide_a_class_from_the_detector():
    predictor = sgg_plugin.Predictor(objects="Cup,Dining Table")
    assert predictor(skimage.data.coffee()).triplets() == [("Cup", "on", "Dining Table")]
    assert "network" not in vars(predictor.model.model.labeller.owl)


def test_it_finds_an_object_that_its_detector_does_not_know(model):
    graph = graph_of(model, skimage.data.astronaut(), objects=["person", "helmet"])
    assert graph.labels[0] == "person"
    helmet = graph.boxes[graph.labels.index("helmet")]
    assert helmet.tolist() == pytest.approx([277, 340, 505, 512], abs=40)


def test_it_names_a_given_box_from_the_users_words(model):
    boxes = SceneGraph(
        "", boxes=np.array([[277.0, 340, 505, 512], [0, 0, 100, 470]]), labels=[""] * 2
    )
    graph = graph_of(model, skimage.data.astronaut(), boxes, objects=["flag", "helmet", "dog"])
    assert graph.labels == ["helmet", "flag"]


def test_its_recall_on_vrd(model, shared):
    truth = sgg_plugin.read_annotations(shared / "data/vrd/annotations_test.json")
    predictions = []
    for graph in truth.graphs:
        predictions.append(graph_of(model, boxes=graph, predicates=truth.vocabulary.predicates))
        predictions[-1].file_name = graph.file_name
    assert sgg_plugin.evaluate(truth.graphs, predictions).metrics["R@50"] >= 57
