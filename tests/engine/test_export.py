import json

import numpy as np
import pytest
import torch
from onnxruntime import InferenceSession
from PIL import Image

from sgg_plugin import load_model
from sgg_plugin.cli import main
from sgg_plugin.engine.export import export_onnx
from sgg_plugin.errors import SggError
from sgg_plugin.layers.ranking import TripletRanker
from sgg_plugin.modeling.scorers.reldn import SemanticModule
from sgg_plugin.prediction.model_input import to_model_input
from tests.graphs import make_graph
from tests.tiny_models import prior_model, random_model


def assert_equals_prediction(model, path, counts):
    """The oracle is the whole path that `sgg predict` takes."""
    session = InferenceSession(path)
    names = {
        key: json.loads(text) for key, text in session.get_modelmeta().custom_metadata_map.items()
    }
    for count in counts:
        random = np.random.default_rng(count)
        size = np.array([100 + 8 * count, 90])
        boxes = (np.sort(random.random((count, 2, 2)), axis=1) * size).reshape(-1, 4)
        labels = random.integers(len(names["objects"]), size=count)
        given = make_graph(
            [(names["objects"][label], box) for label, box in zip(labels, boxes, strict=True)]
        )
        pixels = random.integers(0, 255, (*size[::-1], 3), np.uint8)
        given.width, given.height = size.tolist()
        photo = Image.fromarray(pixels) if model.reads_pixels else None
        record = to_model_input(model, photo, given)
        vocabulary = model.choose_vocabulary(None, tuple(names["predicates"]))
        with torch.no_grad():
            [output] = model.inference(
                [record], "predcls", vocabulary, TripletRanker(500, [None]), True
            )
        relations = output["relations"]
        maps = model.detector([record["image"]]).features if model.reads_pixels else {}
        feed = {name: x.detach().numpy() for name, x in maps.items()} | dict(
            boxes=np.float32(boxes),
            labels=labels,
            scores=np.ones(count, np.float32),
            image_size=np.float32(size),
            pairs=relations.pairs.numpy(),
        )
        probabilities, features = session.run(None, feed)
        chosen = probabilities[np.arange(len(relations)), relations.predicates]
        np.testing.assert_allclose(chosen, relations.scores, atol=1e-4)
        np.testing.assert_allclose(features, relations.features, atol=1e-3)


def test_a_scorer_that_reads_pixels_equals_torch(tmp_path):
    folder, path = random_model(tmp_path / "model"), tmp_path / "scorer.onnx"
    assert (
        main(
            [
                "export",
                str(folder),
                str(path),
                "--predicates",
                "ride,near",
                "--objects",
                "tree,horse",
            ]
        )
        == 0
    )
    assert_equals_prediction(load_model(folder), path, [1, 2, 5, 40])
    assert b"sgg_plugin/" not in path.read_bytes()


def test_a_scorer_that_cannot_be_exported_is_refused(tmp_path, monkeypatch):
    def forward(self, labels):
        return self.bias[labels[:, 0] % 9] * (1 if labels.sum() > 2 else -1)

    monkeypatch.setattr(SemanticModule, "forward", forward)
    with pytest.raises(SggError, match="RelDNScorer cannot be exported"):
        export_onnx(prior_model(tmp_path / "model"), tmp_path / "scorer.onnx")
    assert not (tmp_path / "scorer.onnx").exists()


def test_the_default_model_equals_torch(tmp_path):
    assert export_onnx(None, tmp_path / "scorer.onnx") < 1e-4
    assert_equals_prediction(load_model(), tmp_path / "scorer.onnx", [1, 2, 5, 40])


def test_a_long_list_of_new_names_is_built_in_whole(tmp_path, monkeypatch):
    monkeypatch.setattr("sgg_plugin.modeling.scorers.verified.scorer.MAX_NEW_NAMES", 1)
    names = ("person", "harp", "llama", "canoe")
    assert export_onnx(None, tmp_path / "scorer.onnx", names) < 1e-4
