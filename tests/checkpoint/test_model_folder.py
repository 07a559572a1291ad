import shutil

import pytest
import torch
import yaml
from detectron2.config import LazyCall as L
from detectron2.config import instantiate
from detectron2.data.transforms import Resize
from detectron2.modeling.backbone.resnet import BasicBlock, ResNet
from PIL import Image

from sgg_plugin import InputError, SggError
from sgg_plugin.checkpoint import describe_model, load_model, save_model
from sgg_plugin.checkpoint.trust import stored_name
from sgg_plugin.modeling import GivenBoxes
from sgg_plugin.prediction.model_input import to_model_input
from tests.conftest import ROOT
from tests.scenes import quick_config


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    scratch, config = tmp_path_factory.mktemp("saved"), quick_config()
    torch.save(instantiate(config.model.detector.rcnn).state_dict(), scratch / "detector.pth")
    config.model.detector.update(
        frozen=True, weights=str(scratch / "detector.pth"), cache_dir=str(scratch / "cache")
    )
    model, description = instantiate(config.model), describe_model(config)
    save_model(model, description, scratch / "model")
    (scratch / "detector.pth").unlink()
    return model, description, scratch / "model"


@pytest.fixture
def folder(saved, tmp_path):
    return shutil.copytree(saved[2], tmp_path / "moved")


def edit(folder, change):
    config = yaml.safe_load((folder / "config.yaml").read_text())
    change(config)
    (folder / "config.yaml").write_text(yaml.safe_dump(config))


def test_the_folder_needs_no_path_and_no_dataset(saved, folder):
    text = (folder / "config.yaml").read_text()
    assert "/" not in text and "synthetic" not in text and "${" not in text
    loaded = load_model(folder)
    assert loaded.vocabulary == saved[0].vocabulary
    torch.testing.assert_close(loaded.state_dict(), saved[0].state_dict(), rtol=0, atol=0)


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"_target_": "os.mkdir", "path": "RAN"}, r"model\.sampler: os\.mkdir is not a class"),
        ({"_target_": "sgg_plugin.modeling.weights.os.mkdir", "path": "RAN"}, "is not a class"),
        ({"_target_": {"_target_": "os.mkdir", "path": "RAN"}}, "is not a class"),
        ([{"x": {"_target_": "os.mkdir", "path": "RAN"}}], r"model\.sampler\.0\.x: os\.mkdir"),
        ({"_class_": "os.mkdir"}, r"os\.mkdir is not a class"),
        ("${oc.env:HOME}", r"model\.sampler: interpolations"),
        (
            {"_target_": "sgg_plugin.modeling.RCNNDetector", "weights": "a.pkl"},
            r"model\.sampler\.weights: this setting is for training only",
        ),
        ({"_target_": "sgg_plugin.modeling.PairSampler", "size": 1}, "cannot build this entry"),
    ],
)
def test_a_config_runs_nothing_outside_the_allow_list(folder, monkeypatch, entry, message):
    monkeypatch.chdir(folder)
    edit(folder, lambda config: config["model"].update(sampler=entry))
    with pytest.raises(InputError, match=message):
        load_model(folder)
    assert not (folder / "RAN").exists()


ALIASES = "format_version: 1\na0: &a0 [1, 1]\n" + "".join(
    f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 30)
)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("config.yaml", "format_version: 99", "version 99 is newer"),
        ("config.yaml", "model: !!python/object/apply:os.mkdir [RAN]", "not plain YAML"),
        ("config.yaml", "[" * 5000, "not plain YAML"),
        ("config.yaml", ALIASES + "model: *a29", "too large"),
        ("config.yaml", ALIASES + "model: {_target_: *a29}", "too large"),
        ("config.yaml", "format_version: 2020-13-45", "not plain YAML"),
        ("config.yaml", "", "no format_version"),
        ("vocabulary.json", "[]", "must list 'objects'"),
        ("model.safetensors", "half", "damaged"),
    ],
    ids=lambda value: value[:20],
)
def test_a_damaged_or_newer_folder_is_refused(folder, name, content, message):
    (folder / name).write_text(content)
    with pytest.raises(InputError, match=message):
        load_model(folder)


@pytest.mark.parametrize("sizes", [{"width": 30_000}, {"width": 1, "members": 10**9}])
def test_a_config_cannot_take_more_memory_than_its_weights_explain(tmp_path, sizes):
    folder = shutil.copytree(ROOT / "tests/stored/v1/default_model/model", tmp_path / "model")
    edit(folder, lambda config: config["model"]["scorer"].update(sizes))
    with pytest.raises(InputError, match=r"model\.scorer: .* larger than the folder's weights"):
        load_model(folder)


def test_a_config_cannot_enlarge_a_photo_without_limit(folder):
    resize = {"_target_": stored_name(Resize), "shape": [10**5, 10**5]}
    edit(folder, lambda config: config.update(augmentations=[resize]))
    with pytest.raises(SggError, match="100,000 x 100,000"):
        to_model_input(load_model(folder), Image.new("RGB", (8, 8)))


def test_a_failed_save_leaves_the_old_folder_whole(saved, folder, monkeypatch):
    def fill_the_disk(_):
        raise OSError("No space left on device")

    monkeypatch.setattr("os.fsync", fill_the_disk)
    with pytest.raises(OSError):
        save_model(*saved[:2], folder)
    assert list(folder.parent.iterdir()) == [folder]
    assert load_model(folder).vocabulary == saved[0].vocabulary


def test_saving_deletes_no_other_file(saved, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(SggError, match=r"notes\.txt: saving a model here would delete it"):
        save_model(*saved[:2], tmp_path)
    assert (tmp_path / "notes.txt").read_text() == "mine"


def test_a_class_can_be_an_argument(tmp_path):
    config = quick_config()
    config.model.detector.rcnn.backbone.stages[0] = L(ResNet.make_stage)(
        block_class=BasicBlock, num_blocks=2, in_channels=24, out_channels=24
    )
    save_model(instantiate(config.model), describe_model(config), tmp_path / "model")
    stage = load_model(tmp_path / "model").detector.rcnn.backbone.res2
    assert [type(block) for block in stage] == [BasicBlock] * 2


def test_a_model_trained_on_bgr_is_given_bgr(saved, tmp_path):
    config = quick_config("dataloader.test.mapper.image_format=BGR")
    save_model(saved[0], describe_model(config), tmp_path / "model")
    red = Image.new("RGB", (8, 8), "red")
    for folder, expected in [(tmp_path / "model", [0, 0, 255]), (saved[2], [255, 0, 0])]:
        assert to_model_input(load_model(folder), red)["image"][:, 0, 0].tolist() == expected


class OwnDetector(GivenBoxes):
    pass


def test_a_class_of_ones_own_loads_only_when_trusted(tmp_path):
    config = quick_config("model.visual=False", "model.skip=False", "model.tasks=[predcls]")
    config.model.detector = L(OwnDetector)()
    save_model(instantiate(config.model), describe_model(config), tmp_path / "model")
    with pytest.raises(InputError, match="OwnDetector is not a class"):
        load_model(tmp_path / "model")
    assert isinstance(load_model(tmp_path / "model", trusted=[OwnDetector]).detector, OwnDetector)
