"""What each format version stored still opens, whole. Never rewrite tests/stored."""

import json
from dataclasses import asdict

import numpy as np
import pytest
import skimage.data
from detectron2.config import LazyCall as L
from detectron2.config import instantiate

from sgg_plugin import Predictor, Vocabulary, read_annotations
from sgg_plugin.checkpoint.loading import FORMAT_VERSION
from sgg_plugin.engine.overrides import load_config
from sgg_plugin.formats.lines import encode_line
from sgg_plugin.modeling.weights import load_weights
from tests.conftest import ROOT

FOLDERS = [ROOT / f"tests/stored/v{version}" for version in range(1, FORMAT_VERSION + 1)]
METHODS = sorted(path.parent for path in ROOT.glob("tests/stored/*/*/sgdet.jsonl"))


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_a_stored_graph_file_loses_nothing(folder):
    [graph] = read_annotations(folder / "graphs.jsonl").graphs
    assert json.loads(encode_line(graph)) == json.loads((folder / "graphs.jsonl").read_text())


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_a_stored_model_predicts_what_it_did(folder):
    [stored] = read_annotations(folder / "graphs.jsonl").graphs
    predictor = Predictor(folder / "model", top_k=100, min_score=0)
    graph = predictor(folder / "scene.png", boxes=stored)
    assert graph.triplets() == stored.triplets()
    assert np.array_equal(graph.pairs, stored.pairs)
    assert graph.relation_scores == pytest.approx(stored.relation_scores, abs=1e-4)
    assert predictor(folder / "scene.png").labels


def assert_same_ranking(graph, path):
    [stored] = read_annotations(path).graphs
    assert (graph.labels, graph.triplets()) == (stored.labels, stored.triplets())
    assert np.array_equal(graph.pairs, stored.pairs)
    assert graph.boxes == pytest.approx(stored.boxes, abs=0.01)
    assert graph.relation_scores == pytest.approx(stored.relation_scores, rel=1e-3, abs=1e-6)


@pytest.mark.parametrize("task", ["sgdet", "sgcls", "predcls"])
@pytest.mark.parametrize("folder", METHODS, ids=lambda folder: folder.name)
def test_each_methods_model_folder_gives_the_ranking_that_it_did(folder, task):
    photo = skimage.data.coffee() if folder.name == "default_model" else folder.parent / "scene.png"
    [stored] = read_annotations(folder / "predcls.jsonl").graphs
    boxes = {"sgdet": None, "sgcls": stored.boxes, "predcls": stored}[task]
    graph = Predictor(folder / "model", top_k=20, min_score=0)(photo, boxes)
    assert_same_ranking(graph, folder / f"{task}.jsonl")


@pytest.mark.parametrize(
    "checkpoint", sorted(ROOT.glob("tests/stored/*/*/*.pth")), ids=lambda path: path.parent.name
)
def test_each_methods_checkpoint_fits_its_config_and_ranks_as_it_did(checkpoint):
    folder = checkpoint.parent
    config_file, *overrides = (folder / "overrides.txt").read_text().split()
    config = load_config(ROOT / config_file, overrides)
    predictor = Predictor(folder / "model", top_k=20, min_score=0)
    config.model.vocabulary = L(Vocabulary)(**asdict(predictor.model.vocabulary))
    config.model.pop("counts", None)
    predictor.model = instantiate(config.model).eval()
    load_weights(predictor.model, checkpoint)
    assert_same_ranking(predictor(folder.parent / "scene.png"), folder / "sgdet.jsonl")
