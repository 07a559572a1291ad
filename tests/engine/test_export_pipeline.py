import json
import subprocess
import sys

import numpy as np
import onnx
import pytest
import skimage.data
import torch
from onnxruntime import InferenceSession, SessionOptions
from PIL import Image
from torch import nn

from sgg_plugin import Predictor
from sgg_plugin.cli import main
from sgg_plugin.engine.export import export_onnx
from sgg_plugin.engine.export.conversion import to_bytes, to_onnx
from sgg_plugin.engine.export.int8 import to_int8
from sgg_plugin.engine.export.pictures import dead_leaves
from sgg_plugin.errors import SggError
from sgg_plugin.modeling import hub
from tests.conftest import ROOT
from tests.tiny_models import random_model

OBJECTS, PREDICATES = "person,cup,dog,violin,table", "on,holding,petting"


@pytest.fixture(scope="module")
def shallow_networks():
    """One layer of each stack, since the whole networks take minutes to export."""
    load = hub.HubModel._load

    def load_shallow(self, *arguments, **options):
        network, report = load(self, *arguments, **options)
        for name, module in list(network.named_modules()):
            if name.endswith(("coder.layers", "layer1", "layer2", "layer3", "layer4")):
                network.set_submodule(name, module[:1])
        return network, report

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(hub.HubModel, "_load", load_shallow)
        patch.setattr(hub, "HAS_BFLOAT16", False)
        patch.setattr("sgg_plugin.modeling.detectors.open_vocabulary.detector.LOGIT_OFFSET", 4.0)
        # These networks' vectors must not reach the user's store.
        patch.setattr("sgg_plugin.modeling.text.vector_store.VectorStore._key", None)
        yield


@pytest.fixture(scope="module")
def pipeline(shallow_networks, tmp_path_factory):
    path = tmp_path_factory.mktemp("export") / "pipeline.onnx"
    words = ["--objects", OBJECTS, "--predicates", PREDICATES]
    assert main(["export", "default", str(path), "--pipeline", *words]) == 0
    return path


@pytest.fixture(scope="module")
def session(pipeline):
    return InferenceSession(pipeline)


@pytest.mark.parametrize("photo", [skimage.data.coffee(), skimage.data.astronaut()[:, 101:400]])
def test_the_file_gives_the_predictors_plain_ranking(session, photo):
    graph = Predictor(objects=OBJECTS, predicates=PREDICATES, top_k=100, min_score=0)(photo)
    boxes, labels, scores, pairs, predicates, relation_scores = session.run(None, {"image": photo})
    metadata = session.get_modelmeta().custom_metadata_map
    names = {key: np.array(json.loads(text)) for key, text in metadata.items()}
    assert len(graph.predicates) == len(predicates) == 100
    assert names["objects"][labels[:5]].tolist() == graph.labels[:5]
    np.testing.assert_allclose(boxes[:5], graph.boxes[:5], atol=0.5)
    np.testing.assert_allclose(scores[:5], graph.object_scores[:5], atol=0.005)
    np.testing.assert_allclose(relation_scores[:10], graph.relation_scores[:10], atol=0.005)
    assert names["predicates"][predicates[0]] == graph.predicates[0]
    np.testing.assert_allclose(boxes[pairs[0]], graph.boxes[graph.pairs[0]], atol=0.5)


@pytest.mark.parametrize("size", [(1, 1), (3, 900), (2000, 17), (1500, 2500)])
def test_any_size_gives_boxes_in_its_pixels(session, size):
    boxes, _, scores, pairs, _, relation_scores = session.run(
        None, {"image": dead_leaves(0, *size)}
    )
    assert (boxes >= 0).all() and (boxes <= np.tile(size[::-1], 2) + 0.01).all()
    assert (scores > 0).all() and (pairs < len(boxes)).all()
    assert (np.diff(relation_scores) <= 0).all()


def test_the_file_is_standard_onnx_and_runs_without_torch(pipeline):
    model = onnx.load(pipeline)
    assert {node.domain for node in model.graph.node} == {""}
    assert b"sgg_plugin/" not in pipeline.read_bytes()
    script = (
        "import sys, numpy, onnxruntime; sys.modules['torch'] = None; "
        "session = onnxruntime.InferenceSession(sys.argv[1]); "
        "session.run(None, {'image': numpy.zeros((40, 60, 3), 'uint8')}); "
        "print(*(output.name for output in session.get_outputs()))"
    )
    printed = subprocess.check_output([sys.executable, "-c", script, pipeline], text=True)
    assert printed.split() == [
        "boxes",
        "labels",
        "scores",
        "pairs",
        "predicates",
        "relation_scores",
    ]


def test_the_pages_program_prints_triplets(pipeline, monkeypatch, capsys):
    monkeypatch.chdir(pipeline.parent)
    Image.fromarray(skimage.data.coffee()).save("photo.jpg")
    program = (ROOT / "docs/onnx.md").read_text().split("```python\n")[1].partition("```")[0]
    exec(program.replace(">= 0.35", "> 0"), {})  # the shallow networks are sure of nothing
    subject, predicate, _ = capsys.readouterr().out.splitlines()[0].split()
    assert subject in OBJECTS.split(",") and predicate in PREDICATES.split(",")


def test_what_cannot_be_a_pipeline_is_refused(tmp_path):
    path = tmp_path / "out.onnx"
    with pytest.raises(SggError, match="needs the default model"):
        export_onnx(random_model(tmp_path / "model"), path, pipeline=True)
    with pytest.raises(SggError, match="--int8 needs --pipeline"):
        export_onnx(None, path, int8=True)
    assert not path.exists()


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(nn.Conv2d(3, 16, 3), nn.ReLU(), nn.MaxPool2d(2))
        self.branch = nn.Conv2d(16, 16, 3, padding=1)
        self.branch.weight.data[0] = 0  # a dead channel, as DETR has

    def forward(self, images):
        maps = self.stem(images)
        return (maps + self.branch(maps)).relu()


class SmallNetwork(nn.Module):
    input_names, output_names, dynamic_shapes = ["image"], ["tokens"], ({0: "H", 1: "W"},)

    def __init__(self):
        super().__init__()
        self.backbone = nn.ModuleDict({"model": nn.Sequential(Block())})
        self.encoder = nn.ModuleDict({"layers": nn.Sequential(nn.Linear(16, 8))})

    def forward(self, image):
        maps = self.backbone.model(image.permute(2, 0, 1)[None] / 128 - 1)
        return self.encoder.layers(maps.flatten(2).mT)


@torch.no_grad()
def test_int8_runs_in_integers_and_stays_near_float32(tmp_path, caplog):
    torch.manual_seed(0)
    network, photo = SmallNetwork().eval(), skimage.data.chelsea()
    model = to_onnx(network, (torch.from_numpy(photo),))
    to_int8(model, [dead_leaves(seed, 64, 80) for seed in range(3)])
    options = SessionOptions()
    options.optimized_model_filepath = str(tmp_path / "fused.onnx")
    [tokens] = InferenceSession(to_bytes(model), options).run(None, {"image": photo})
    expected = network(torch.from_numpy(photo)).numpy()
    assert 0 < np.linalg.norm(tokens - expected) < 0.03 * np.linalg.norm(expected)
    assert not caplog.records
    operators = {node.op_type for node in onnx.load(tmp_path / "fused.onnx").graph.node}
    assert "QLinearConv" in operators and operators.isdisjoint({"Conv", "FusedConv", "MatMul"})
