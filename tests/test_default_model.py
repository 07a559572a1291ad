"""The model that ships, on real photos and annotations."""

import numpy as np
import pytest
import skimage.data

import sgg_plugin
from sgg_plugin import Predictor, SceneGraph
from sgg_plugin.checkpoint import DEFAULT_MODEL


def graph_of(pixels=(), boxes=None, **options):
    graphs = Predictor(top_k=100, min_score=0, **options)(pixels, boxes)
    return graphs[0] if isinstance(graphs, list) else graphs


def test_it_is_small():
    assert sum(path.stat().st_size for path in DEFAULT_MODEL.iterdir()) < 10_000_000


def test_a_rider_rides_and_a_bystander_does_not_and_nothing_is_downloaded():
    predictor = Predictor(predicates=["riding"], min_score=0)
    boxes = np.array([[250.0, 60, 350, 290], [130, 150, 480, 420], [560, 200, 620, 400]])
    scene = SceneGraph("", 640, 480, boxes, ["person", "horse", "person"])
    [graph], model = predictor(boxes=scene), predictor.model
    scores = dict(zip(map(tuple, graph.pairs.tolist()), graph.relation_scores, strict=True))
    assert scores[0, 1] > 0.5 > 0.15 > max(scores[2, 1], scores[1, 0])
    for pretrained in (model.scorer.objects.encoder.pretrained, model.detector.pretrained):
        assert "network" not in vars(pretrained)


@pytest.mark.parametrize("word", ["eating", "wearing", "petting"])
def test_a_single_predicate_does_not_inherit_the_score_of_another_relation(word):
    boxes = np.array([[250.0, 60, 350, 290], [130, 150, 480, 420]])
    scene = SceneGraph("", 640, 480, boxes, ["person", "horse"])
    assert graph_of(boxes=scene, predicates=[word]).relation_scores.max() < 0.2


def test_letter_case_does_not_hide_a_class_from_the_detector():
    predictor = sgg_plugin.Predictor(objects="Cup,Dining Table")
    assert predictor(skimage.data.coffee()).triplets() == [("Cup", "on", "Dining Table")]
    assert "network" not in vars(predictor.model.labeller.owl)


def test_it_finds_an_object_that_its_detector_does_not_know():
    graph = graph_of(skimage.data.astronaut(), objects=["person", "helmet"])
    assert graph.labels[0] == "person"
    helmet = graph.boxes[graph.labels.index("helmet")]
    assert helmet.tolist() == pytest.approx([277, 340, 505, 512], abs=40)


def test_it_names_a_given_box_from_the_users_words():
    boxes = SceneGraph(
        "", boxes=np.array([[277.0, 340, 505, 512], [0, 0, 100, 470]]), labels=[""] * 2
    )
    graph = graph_of(skimage.data.astronaut(), boxes, objects=["flag", "helmet", "dog"])
    assert graph.labels == ["helmet", "flag"]


def test_its_recall_on_vrd(shared):
    truth = sgg_plugin.read_annotations(shared / "data/vrd/annotations_test.json")
    predictor = Predictor(predicates=truth.vocabulary.predicates, top_k=100, min_score=0)
    predictions = predictor(boxes=truth)
    assert sgg_plugin.evaluate(truth.graphs, predictions).metrics["R@50"] >= 57
