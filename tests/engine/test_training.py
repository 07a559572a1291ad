import json
import os
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from pathlib import Path

import pytest
import torch
from detectron2.data.detection_utils import read_image
from detectron2.engine import SimpleTrainer, default_argument_parser
from PIL import Image

import sgg_plugin
from sgg_plugin import SggError
from sgg_plugin.data import synthetic
from sgg_plugin.engine.training import run
from sgg_plugin.formats.lines import write_lines
from tests.conftest import ROOT

SCRIPT = ROOT / "tools/lazyconfig_train_net.py"
STOCK_SCRIPT = Path(find_spec("detectron2").origin).parents[1] / "tools/lazyconfig_train_net.py"


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """Six photos on disk, of which every other has no relation, and one only a single box."""
    folder, graphs = tmp_path_factory.mktemp("data"), synthetic.synthetic_annotations(9, 6).graphs
    for index, graph in enumerate(graphs):
        Image.fromarray(read_image(graph.file_name, "RGB")).save(folder / f"{index}.png")
        graph.file_name = f"{index}.png"
    graphs[1::2] = [graph.select_relations([]) for graph in graphs[1::2]]
    graphs[1] = graphs[1].select_objects([0])
    write_lines(graphs, folder / "graphs.jsonl")
    return folder / "graphs.jsonl"


def command(data, output, *overrides, flags=()):
    return [
        *("--config-file", str(ROOT / "configs/quick/reldn.py"), *flags),
        *(f"dataloader.{part}.dataset.names={data}" for part in ("train", "test")),
        *("model.width=16", "dataloader.train.total_batch_size=2", "train.max_iter=6"),
        *("train.log_period=1", f"train.output_dir={output}", *overrides),
    ]


def run_here(*arguments, **options):
    run(default_argument_parser().parse_args(command(*arguments, **options)))


def run_apart(*arguments):
    environment = os.environ | {"OMP_NUM_THREADS": "1"}
    return subprocess.run(
        [sys.executable, *map(str, arguments)],
        capture_output=True,
        text=True,
        timeout=500,
        env=environment,
    )


def logged(output):
    return [json.loads(line) for line in (output / "metrics.json").read_text().splitlines()]


def recalls(output):
    return {name: value for name, value in logged(output)[-1].items() if "@" in name}


@pytest.fixture(scope="module")
def trained(data, tmp_path_factory):
    output = tmp_path_factory.mktemp("run")
    run_here(data, output)
    return output


def test_a_run_leaves_metrics_predictions_and_a_model(data, trained):
    assert {"predcls/R@50", "sgcls/R@20", "sgdet/mR@100", "bbox/AP50"} <= set(logged(trained)[-1])
    rescored = sgg_plugin.evaluate(data, trained / "inference/graphs_predcls.jsonl")
    assert rescored.metrics["R@100"] == pytest.approx(recalls(trained)["predcls/R@100"])
    assert (trained / "inference/graphs.jsonl").read_text().count("\n") == 6
    files = {path.name for path in (trained / "model").iterdir()}
    assert files == {"config.yaml", "model.safetensors", "vocabulary.json"}


@pytest.mark.parametrize("weights", ["model", "model_final.pth"])
def test_stored_weights_score_as_the_run_did(data, trained, tmp_path, weights):
    run_here(data, tmp_path, f"train.init_checkpoint={trained / weights}", flags=["--eval-only"])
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
    weights = f"train.init_checkpoint={trained / 'model'}"
    with pytest.raises(SggError, match=message):
        run_here(data, tmp_path, weights, override, flags=["--eval-only"])
    assert not (tmp_path / "metrics.json").exists()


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
        {row["iteration"]: row["lr"] for row in logged(it) if "lr" in row}
        for it in (tmp_path, trained)
    )
    assert resumed == pytest.approx(whole)


def test_detectron2s_own_script_gives_the_same(data, trained, tmp_path):
    done = run_apart(STOCK_SCRIPT, *command(data, tmp_path))
    assert done.returncode == 0, done.stderr
    assert logged(tmp_path)[0]["total_loss"] == pytest.approx(
        logged(trained)[0]["total_loss"], 1e-3
    )
    assert recalls(tmp_path).keys() == recalls(trained).keys()


def test_an_error_is_one_line(data, tmp_path):
    done = run_apart(SCRIPT, *command(data, tmp_path, "train.max_itr=1"))
    assert done.returncode == 1 and "Traceback" not in done.stderr
    assert "did you mean train.max_iter?" in done.stderr


def test_an_error_in_the_training_loop_of_spawned_processes_is_a_message(data, tmp_path):
    config = tmp_path / "strangers.py"
    config.write_text(
        "from sgg_plugin.model_zoo import get_config\n"
        "globals().update(get_config('quick/reldn.py'))\n"
        "model.detector.names = [str(number) for number in range(100)]\n"
    )
    done = run_apart(SCRIPT, *command(data, tmp_path, flags=["--num-gpus=2", f"--config={config}"]))
    assert done.returncode == 1 and "Traceback" not in done.stdout + done.stderr
    assert "error: the detector knows none of the classes" in done.stderr


@pytest.mark.parametrize("launcher", ["torchrun", "detectron2"])
def test_two_processes_train_and_score_as_one_does(data, tmp_path, launcher):
    if launcher == "torchrun":
        torchrun = "-m torch.distributed.run --standalone --local-addr 127.0.0.1 --nproc-per-node 2"
        done = run_apart(*torchrun.split(), SCRIPT, *command(data, tmp_path / "two"))
    else:
        done = run_apart(SCRIPT, *command(data, tmp_path / "two", flags=["--num-gpus", "2"]))
    assert done.returncode == 0, done.stderr
    assert "World size: 2" in done.stdout
    weights = f"train.init_checkpoint={tmp_path / 'two/model'}"
    run_here(data, tmp_path / "one", weights, flags=["--eval-only"])
    assert recalls(tmp_path / "two") == pytest.approx(recalls(tmp_path / "one"))
    assert recalls(tmp_path / "one")["predcls/R@100"] > 0


def test_two_machines_score_a_single_image_and_resume_only_from_one_checkpoint(data, tmp_path):
    single = data.with_name("single.jsonl")
    single.write_text(data.read_text().splitlines()[0])

    def on_both(*flags):
        with socket.create_server(("127.0.0.1", 0)) as free:
            flags += ("--num-machines=2", f"--dist-url=tcp://127.0.0.1:{free.getsockname()[1]}")

        def machine(rank):
            test, own = f"dataloader.test.dataset.names={single}", f"--machine-rank={rank}"
            return run_apart(SCRIPT, *command(data, tmp_path / rank, test, flags=[own, *flags]))

        with ThreadPoolExecutor(2) as pool:
            return list(pool.map(machine, "01"))

    for done in on_both():
        assert done.returncode == 0, done.stderr
    assert (tmp_path / "0/inference/graphs.jsonl").read_text().count("\n") == 1
    for done in on_both("--resume"):
        assert done.returncode == 1 and "resume from different checkpoints" in done.stderr
