"""Checkpoints, and runs that go on from them."""

from pathlib import Path

import pytest
import torch
from detectron2.engine import SimpleTrainer, default_argument_parser

from sgg_plugin import SggError
from sgg_plugin.engine.overrides import load_config
from sgg_plugin.engine.training import run
from tests.conftest import ROOT
from tests.engine.runs import contents, logged, run_here, stopped_copy, weights


def test_a_run_that_dies_while_saving_resumes(data, trained, tmp_path, monkeypatch):
    save = torch.save

    def fill_the_disk(content, path):
        if content["iteration"] == 3:
            Path(path).write_bytes(b"half")
            raise OSError("No space left on device")
        save(content, path)

    with monkeypatch.context() as patch, pytest.raises(OSError):
        patch.setattr(torch, "save", fill_the_disk)
        run_here(data, tmp_path, "train.checkpointer.period=2")
    assert [path.name for path in tmp_path.glob("*.pth")] == ["model_0000001.pth"]
    assert not (tmp_path / "model").exists()

    priors, step = [], SimpleTrainer.run_step

    def watched(trainer):
        priors.append(trainer.model.scorer.semantic.bias.clone())
        step(trainer)

    monkeypatch.setattr(SimpleTrainer, "run_step", watched)
    run_here(data, tmp_path, flags=["--resume"])
    saved = torch.load(tmp_path / "model_0000001.pth")["model"]["scorer.semantic.bias"]
    assert len(priors) == 4 and torch.equal(priors[0], saved)
    resumed, whole = (
        {row["iteration"]: row["lr"] for row in logged(output) if "lr" in row}
        for output in (tmp_path, trained)
    )
    assert resumed == pytest.approx(whole)
    torch.testing.assert_close(weights(tmp_path), weights(trained), rtol=0, atol=0)


def test_a_run_shorter_than_the_period_saves_before_its_end(trained):
    assert {"model_0000001.pth", "model_0000003.pth"} < {path.name for path in trained.iterdir()}


def test_max_to_keep_counts_the_checkpoints_from_before_a_resume(data, trained, tmp_path):
    stopped_copy(trained, tmp_path, "model_0000003.pth")
    (tmp_path / "model_best.pth").write_text("mine")
    run_here(data, tmp_path, "train.checkpointer.max_to_keep=2", flags=["--resume"])
    names = {path.stem.removeprefix("model_") for path in tmp_path.glob("*.pth")}
    assert names == {"0000003", "0000005", "final", "best"}


def test_the_config_for_own_data_saves_often_under_any_script():
    settings = load_config(ROOT / "configs/own_data/reldn.py").train
    assert settings.checkpointer.period <= settings.max_iter / 10


def test_a_run_resumes_from_its_own_config_yaml(trained, tmp_path):
    config = stopped_copy(trained, tmp_path, "model_0000003.pth") / "config.yaml"
    options = ["--config-file", str(config), "--resume", f"train.output_dir={tmp_path}"]
    run(default_argument_parser().parse_args(options))
    torch.testing.assert_close(weights(tmp_path), weights(trained), rtol=0, atol=0)


def test_a_config_with_detectron2s_loaders_and_no_seed_resumes_exactly(data, tmp_path):
    stock = [
        f"dataloader.{part}._target_=detectron2.data.build_detection_{part}_loader"
        for part in ("train", "test")
    ]
    overrides = *stock, "train.seed=-1", "train.max_iter=3", "train.eval_period=2"
    run_here(data, tmp_path / "whole", *overrides)
    resumed = stopped_copy(tmp_path / "whole", tmp_path / "resumed", "model_0000000.pth")
    run_here(data, resumed, *overrides, "dataloader.train.num_workers=2", flags=["--resume"])
    torch.testing.assert_close(weights(resumed), weights(tmp_path / "whole"), rtol=0, atol=0)


def test_overrides_take_effect_on_resume(data, trained, tmp_path):
    overrides = [
        *("optimizer.lr=1e-5", "optimizer.weight_decay=0.5", "model.contrastive.margin=0.3"),
        "optimizer.params.lr_factors={scorer.*:0}",
    ]
    run_here(
        data, stopped_copy(trained, tmp_path, "model_0000003.pth"), *overrides, flags=["--resume"]
    )
    before, after = (torch.load(tmp_path / f"model_{name}.pth") for name in ("0000003", "final"))
    optimizer = after["trainer"]["optimizer"]
    settings = {(group["initial_lr"], group["weight_decay"]) for group in optimizer["param_groups"]}
    assert settings == {(1e-5, 0.5), (1e-5, 0), (0, 0.5), (0, 0)}
    assert max(state["step"] for state in optimizer["state"].values()) == 6
    change = {
        name: (after["model"][name] - old).abs().max() for name, old in before["model"].items()
    }
    assert not any(change[name] for name in after["run"]["parameter_names"] if "scorer" in name)
    assert 0 < max(change[name] for name in after["run"]["parameter_names"]) < 1e-4


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("train.seed=1", r"cannot apply train.seed=1 \(it was 0\)"),
        ("train.init_checkpoint=other.pth", "cannot apply train.init_checkpoint"),
        ("optimizer._target_=torch.optim.Adam", "cannot apply optimizer._target_"),
        ("model.counts=null", "cannot apply model.counts"),
        ("optimizer.lr=1e-5", "cannot apply optimizer.lr"),  # no iteration is left
        ("train.max_iter=4", "the run has done 6"),
    ],
)
def test_an_override_that_resuming_would_ignore_is_refused(data, trained, override, message):
    before = contents(trained)
    with pytest.raises(SggError, match=message):
        run_here(data, trained, override, flags=["--resume"])
    assert contents(trained) == before


def test_a_run_of_the_first_release_resumes(data, trained, tmp_path):
    """It listed no files, and its checkpoints have no entry "run"."""
    stopped_copy(trained, tmp_path)
    for manifest in tmp_path.rglob(".sgg-files"):
        manifest.unlink()
    checkpoint = torch.load(tmp_path / "model_0000001.pth")
    del checkpoint["run"]
    torch.save(checkpoint, tmp_path / "model_0000001.pth")
    edited = (tmp_path / "config.yaml").read_text() + "# edited"
    (tmp_path / "config.yaml").write_text(edited)
    for key in ("train.init_checkpoint", "optimizer._target_"):
        with pytest.raises(SggError, match=f"cannot apply {key}"):
            run_here(data, tmp_path, f"{key}=other", flags=["--resume"])
    with pytest.raises(SggError, match="other parameter groups"):
        run_here(data, tmp_path, "optimizer.params.lr_factors={scorer.*:2}", flags=["--resume"])
    run_here(data, tmp_path, flags=["--resume"])
    torch.testing.assert_close(weights(tmp_path), weights(trained), rtol=0, atol=0)
    assert (tmp_path / "config.before-resume.yaml").read_text() == edited
