"""What each format version stored still opens, whole. Never rewrite tests/stored."""

import json

import numpy as np
import pytest

from sgg_plugin import Predictor, read_annotations
from sgg_plugin.checkpoint.model_folder import FORMAT_VERSION
from sgg_plugin.formats.lines import encode_line
from tests.conftest import ROOT

FOLDERS = [ROOT / f"tests/stored/v{version}" for version in range(1, FORMAT_VERSION + 1)]


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda it: it.name)
def test_a_stored_graph_file_loses_nothing(folder):
    [graph] = read_annotations(folder / "graphs.jsonl").graphs
    assert json.loads(encode_line(graph)) == json.loads((folder / "graphs.jsonl").read_text())


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda it: it.name)
def test_a_stored_model_predicts_what_it_did(folder):
    [stored] = read_annotations(folder / "graphs.jsonl").graphs
    predictor = Predictor(folder / "model", top_k=100, min_score=0)
    graph = predictor(folder / "scene.png", boxes=stored)
    assert graph.triplets() == stored.triplets()
    assert np.array_equal(graph.pairs, stored.pairs)
    assert graph.relation_scores == pytest.approx(stored.relation_scores, abs=1e-4)
    assert predictor(folder / "scene.png").labels
