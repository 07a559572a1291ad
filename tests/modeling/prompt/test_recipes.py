"""From pre-training to `sgg predict`, and the full recipes on tiny data in its real layout."""

import json
import re

import pytest
import torch
from detectron2.config import instantiate
from PIL import Image

from sgg_plugin import cli
from sgg_plugin.checkpoint import describe_model, load_model
from sgg_plugin.data import load_annotations
from sgg_plugin.engine.export import export_onnx
from sgg_plugin.engine.overrides import load_config
from sgg_plugin.engine.training import train
from sgg_plugin.errors import SggError
from sgg_plugin.modeling import TinyTextEncoder
from tests.prompt_helpers import ROOT, inputs, quick


def two_steps(config, folder, start=""):
    torch.manual_seed(0)
    folder.mkdir(exist_ok=True)
    config.train.update(max_iter=2, output_dir=str(folder), init_checkpoint=str(start))
    config.dataloader.train.update(total_batch_size=1, num_workers=0)
    return train(config), json.loads((folder / "metrics.json").read_text().splitlines()[-1])


@pytest.fixture(scope="module")
def pretrained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pretrained")
    return folder, two_steps(quick("vrm_pretrain"), folder)[0]


@pytest.mark.parametrize(
    ("name", "start"), [("prompt_hard", "model_final.pth"), ("prompt_soft", "model")]
)
def test_a_fine_tuned_folder_predicts_new_names(name, start, pretrained, tmp_path):
    config = quick(name)
    del config.dataloader.evaluator
    two_steps(config, tmp_path, pretrained[0] / start)
    stored = load_model(tmp_path / "model").state_dict()
    for key, values in pretrained[1].state_dict().items():
        assert key.startswith("scorer.decoder.") or torch.equal(stored[key], values), key

    Image.fromarray(inputs(1)[0]["image"].permute(1, 2, 0).numpy()).save(tmp_path / "a.png")
    words = ["--objects", "kite,pink cube", "--predicates", "hides,looks at", "--min-score", "0"]
    places = ["--model", tmp_path / "model", "--output", tmp_path / "out", tmp_path / "a.png"]
    assert not cli.main(["predict", *words, *map(str, places)])
    graph = json.loads((tmp_path / "out/graphs.jsonl").read_text())
    assert graph["relations"]
    assert {box["label"] for box in graph["objects"]} <= {"kite", "pink cube"}
    assert {relation["predicate"] for relation in graph["relations"]} <= {"hides", "looks at"}
    if name == "prompt_hard":
        with pytest.raises(SggError, match=r"cannot be exported .* text"):
            export_onnx(tmp_path / "model", tmp_path / "a.onnx")


def small_vg150(name):
    config = load_config(ROOT / f"configs/vg150/{name}.py")
    rcnn, encoders = config.model.detector.rcnn, config.model.get("scorer", config.model).encoders
    rcnn.backbone.bottom_up.update(name="test_resnet", pretrained=False)
    rcnn.proposal_generator.post_nms_topk = [10, 10]
    rcnn.roi_heads.box_head.fc_dims = [8]
    rcnn.roi_heads.box_predictor.input_shape.channels = 8
    encoders.image.update(width=16, layers=1)
    encoders.text = dict(_target_=TinyTextEncoder)
    for loader in (config.dataloader.train, config.dataloader.test):
        loader.mapper.augmentations[0].short_edge_length = 64
    return config


@pytest.fixture(scope="module")
def pretrained_on_vg150(standard_datasets, tmp_path_factory):
    folder, config = tmp_path_factory.mktemp("vg150"), small_vg150("vrm_pretrain")
    assert two_steps(config, folder)[1]["loss_masked_token"] > 0
    return folder / "model", load_annotations(instantiate(config.dataloader.train.dataset.names))


def test_vg150s_test_images_stay_out_of_pretraining(pretrained_on_vg150):
    def photos(annotations):
        return {graph.file_name for graph in annotations.graphs}

    assert photos(pretrained_on_vg150[1]) == photos(load_annotations("vg150_train"))
    assert photos(pretrained_on_vg150[1]).isdisjoint(photos(load_annotations("vg150_test")))
    assert all(graph.captions for graph in pretrained_on_vg150[1].graphs)


@pytest.mark.parametrize(
    "path", sorted(ROOT.glob("configs/vg150/prompt_*.py")), ids=lambda path: path.stem
)
def test_vg150_recipes_train_and_are_evaluated(path, pretrained_on_vg150, tmp_path):
    config = small_vg150(path.stem)
    if "zero_shot" in path.stem:  # the seeded split of so few names leaves no novel pair
        subject, _, object_ = load_annotations("vg150_test").graphs[0].triplets()[0]
        config.dataloader.test.dataset.names.objects = sorted({subject, object_})
    model, metrics = two_steps(config, tmp_path, pretrained_on_vg150[0])
    assert {"predcls/R@50", "sgcls/R@50", "sgdet/R@50"} <= metrics.keys()
    whole = load_annotations("vg150_train").vocabulary
    assert (model.vocabulary.objects == whole.objects) == ("closed" in path.stem)
    assert (model.vocabulary.predicates != whole.predicates) == ("predicates" in path.stem)


@pytest.mark.parametrize("name", ["vrm_pretrain", "prompt_hard", "prompt_soft"])
def test_vcoco_configs_can_be_stored_and_build_their_scorer(name, standard_datasets):
    config = load_config(ROOT / f"configs/vcoco/{name}.py")
    assert "cache_dir" not in describe_model(config).config["model"]["detector"]
    part = instantiate(config.model.get("scorer") or config.model.encoders)
    getattr(part, "encoders", part).image.require_features(instantiate(config.model.detector))
    assert not any("text." in key for key in part.state_dict())


def test_the_example_of_the_page_runs_and_its_files_exist():
    page = (ROOT / "docs/open-vocabulary.md").read_text()
    names = {}
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], names)
    subject, _, object_ = load_annotations(names["test"]).graphs[0].triplets()[0]
    assert {subject, object_} <= set(names["novel"])
    for path in re.findall(r"(?:configs|benchmarks|tools)/[\w/]+\.py", page):
        assert (ROOT / path).is_file(), path
