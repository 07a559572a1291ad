"""The model that ships, on real photos and annotations."""

import numpy as np
import pytest
import skimage.data
from PIL import Image

import sgg_plugin
from sgg_plugin import Predictor, SceneGraph
from sgg_plugin.checkpoint import DEFAULT_MODEL
from tests.conftest import ROOT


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
    proposer, text_encoder = model.detector.proposer, model.scorer.prior.objects.encoder
    for hub in (proposer.owl, proposer.detr, model.scorer.photo_encoder, text_encoder.pretrained):
        assert "network" not in vars(hub)


@pytest.mark.parametrize("word", ["eating", "wearing", "petting"])
def test_a_single_predicate_does_not_inherit_the_score_of_another_relation(word):
    boxes = np.array([[250.0, 60, 350, 290], [130, 150, 480, 420]])
    scene = SceneGraph("", 640, 480, boxes, ["person", "horse"])
    assert graph_of(boxes=scene, predicates=[word]).relation_scores.max() < 0.2


def test_letter_case_does_not_hide_a_class_and_known_words_need_no_text_encoder():
    predictor = sgg_plugin.Predictor(objects="Cup,Saucer")
    assert predictor(skimage.data.coffee()).triplets() == [("Cup", "on", "Saucer")]
    assert "network" not in vars(predictor.model.scorer.prior.objects.encoder.pretrained)


def test_it_finds_a_new_name_and_gives_synonyms_one_box():
    graph = Predictor(objects="espresso cup,coffee cup")(skimage.data.coffee())
    assert graph.boxes.tolist() == [pytest.approx([170, 17, 410, 300], abs=25)]


def test_boxes_that_suggest_a_rider_lose_their_score_on_a_photo_without_one():
    boxes = np.array([[330.0, 0, 480, 330], [110, 80, 690, 450]])
    scene = SceneGraph("", 741, 500, boxes, ["person", "motorcycle"])
    predictor = Predictor(predicates=["riding"], min_score=0)
    [prior] = predictor(boxes=scene)
    photo = np.array(Image.fromarray(skimage.data.astronaut()).resize((741, 500)))
    assert predictor(photo, scene).relation_scores[0] < prior.relation_scores[0] - 0.3


def test_it_names_a_given_box_from_the_users_words():
    boxes = SceneGraph(
        "", boxes=np.array([[277.0, 340, 505, 512], [0, 0, 100, 470]]), labels=[""] * 2
    )
    graph = graph_of(skimage.data.astronaut(), boxes, objects=["flag", "helmet", "dog"])
    assert graph.labels == ["helmet", "flag"]


def test_the_list_of_its_vrd_photos_leaves_them_out(shared):
    path, listed = (
        shared / "data/vrd/annotations_test.json",
        ROOT / "docs/vrd-training-photos.jsonl",
    )
    assert len(sgg_plugin.read_annotations(path, exclude=listed).graphs) == 500
