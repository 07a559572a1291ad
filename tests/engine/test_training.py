"""What a run writes, scores and refuses to overwrite."""

import json
import shutil
import sys

import pytest
import torch
from detectron2.engine import SimpleTrainer

import sgg_plugin
from sgg_plugin import SggError
from sgg_plugin.modeling import TripletRanker
from tests.engine.runs import (
    contents,
    logged,
    recalls,
    run_here,
    stopped_copy,
)


def test_a_run_leaves_metrics_predictions_and_a_model(data, trained):
    assert {"predcls/R@50", "sgcls/R@20", "sgdet/mR@100", "bbox/AP50"} <= set(logged(trained)[-1])
    rescored = sgg_plugin.evaluate(data, trained / "inference/graphs_predcls.jsonl")
    assert rescored.metrics["R@100"] == pytest.approx(recalls(trained)["predcls/R@100"])
    assert (trained / "inference/graphs.jsonl").read_text().count("\n") == 6
    files = {path.name for path in (trained / "model").iterdir()}
    assert files == {"config.yaml", "model.safetensors", "vocabulary.json"}


@pytest.mark.parametrize("name", ["model", "model_final.pth"])
def test_stored_weights_score_as_the_run_did(data, trained, tmp_path, name):
    run_here(data, tmp_path, f"train.init_checkpoint={trained / name}", flags=["--eval-only"])
    assert recalls(tmp_path) == recalls(trained)


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("train.init_checkpoint=''", "no weights to evaluate"),
        ("train.init_checkpoint=absent.pth", "no such checkpoint"),
        (f"train.init_checkpoint={__file__}", "damaged or is not one"),
        ("model.width=32", "has another shape for scorer.visual"),
        ("model.skip=False", "has the unknown scorer.visual.skips"),
        ("model.second_backbone=True", "lacks scorer.visual.second_backbone"),
        ("dataloader.train.dataset.names=synthetic_val", "another vocabulary"),
    ],
)
def test_weights_that_do_not_fit_are_never_scored(data, trained, tmp_path, override, message):
    source = f"train.init_checkpoint={trained / 'model'}"
    with pytest.raises(SggError, match=message):
        run_here(data, tmp_path, source, override, flags=["--eval-only"])
    assert not (tmp_path / "metrics.json").exists()


class OwnRanker(TripletRanker):
    pass


def test_training_says_at_its_start_what_prediction_must_trust(
    data, trained, tmp_path, monkeypatch
):
    monkeypatch.setattr(OwnRanker, "__module__", "my_lab")
    monkeypatch.setitem(sys.modules, "my_lab", sys.modules[__name__])
    monkeypatch.setattr(SimpleTrainer, "train", lambda *_: None)
    run_here(data, tmp_path, "model.ranker._target_=my_lab.OwnRanker")
    assert "`sgg predict --trust my_lab.OwnRanker`" in (tmp_path / "log.txt").read_text()
    assert "--trust" not in (trained / "log.txt").read_text().partition("Starting training")[0]


def test_a_frozen_rcnn_needs_weights(data, tmp_path):
    with pytest.raises(SggError, match="frozen with random weights"):
        run_here(data, tmp_path, "model.detector.frozen=True")


def test_a_finished_run_is_not_overwritten(data, trained):
    with pytest.raises(SggError, match="--resume"):
        run_here(data, trained)


@pytest.mark.parametrize("flags", [[], ["--resume"]])
def test_a_model_whose_checkpoints_were_deleted_is_not_overwritten(data, tmp_path, flags):
    (tmp_path / "model").mkdir()
    with pytest.raises(SggError, match="already holds a run"):
        run_here(data, tmp_path, flags=flags)


def test_checkpoints_without_their_pointer_are_not_overwritten(data, trained, tmp_path):
    (stopped_copy(trained, tmp_path) / "last_checkpoint").unlink()
    with pytest.raises(SggError, match="already holds a run"):
        run_here(data, tmp_path, f"train.init_checkpoint={tmp_path / 'model_0000003.pth'}")


@pytest.mark.parametrize(
    ("name", "flags"),
    [
        *[(name, ["--resume"]) for name in ("model_final.pth", "model_0000001.pth", "inference")],
        *[(name, []) for name in ("config.yaml", "log.txt", "metrics.json", "model/notes.txt")],
        *[(f"inference/{name}", []) for name in ("graphs.jsonl", "coco_instances_results.json")],
        *[(name, ["--eval-only"]) for name in ("config.yaml", "inference/report.json")],
    ],
)
def test_a_users_file_stops_the_run_before_it_starts(data, trained, tmp_path, name, flags):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("mine")
    with pytest.raises(SggError, match=r"another train\.output_dir"):
        run_here(data, tmp_path, f"train.init_checkpoint={trained / 'model'}", flags=flags)
    assert {text for text in contents(tmp_path).values() if text} == {b"mine"}


def test_a_users_file_in_the_model_folder_survives_a_longer_run(data, trained, tmp_path):
    shutil.copytree(trained, tmp_path, dirs_exist_ok=True)
    (tmp_path / "model/README.md").write_text("mine")
    with pytest.raises(SggError, match=r"README\.md: the file exists"):
        run_here(data, tmp_path, "train.max_iter=7", flags=["--resume"])
    (tmp_path / "model/README.md").unlink()
    run_here(data, tmp_path, "train.max_iter=7", flags=["--resume"])
    assert torch.load(tmp_path / "model_final.pth")["iteration"] == 6


def test_a_second_run_in_a_busy_folder_is_refused(data, tmp_path, monkeypatch):
    monkeypatch.setattr(SimpleTrainer, "run_step", lambda _: run_here(data, tmp_path))
    with pytest.raises(SggError, match="another run is writing"):
        run_here(data, tmp_path)


@pytest.mark.parametrize("resume", [True, False])
def test_scoring_in_a_runs_folder_leaves_the_run(data, trained, tmp_path, resume):
    shutil.copytree(trained, tmp_path, dirs_exist_ok=True)
    before, single = contents(tmp_path), data.with_name("first.jsonl")
    single.write_text(data.read_text().splitlines()[0])
    source = [] if resume else [f"train.init_checkpoint={tmp_path / 'model'}"]
    test, flags = f"dataloader.test.dataset.names={single}", ["--eval-only", *["--resume"] * resume]
    run_here(data, tmp_path, test, *source, flags=flags)
    assert (tmp_path / "eval_only/inference/graphs.jsonl").read_text().count("\n") == 1
    if resume:
        assert recalls(tmp_path) == recalls(tmp_path / "eval_only")
        assert (
            (tmp_path / "metrics.json")
            .read_bytes()
            .startswith(before.pop(tmp_path / "metrics.json"))
        )
    assert before.items() <= contents(tmp_path).items()


def test_a_truncated_photo_is_skipped_and_still_scored(data, tmp_path, monkeypatch):
    data = shutil.copytree(data.parent, tmp_path / "data") / data.name
    photo = data.with_name("0.png")
    photo.write_bytes(photo.read_bytes()[:5000])
    monkeypatch.chdir(tmp_path)
    run_here(data, "20270102", "train.max_iter=3")
    report = json.loads((tmp_path / "20270102/inference/report_predcls.json").read_text())
    assert (report["images"], report["images_without_predictions"]) == (3, ["0.png"])
