"""Training through the scripts, in one process and in several."""

import socket
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from pathlib import Path

import pytest
import torch

from tests.engine.runs import (
    SCRIPT,
    command,
    recalls,
    run_apart,
    run_here,
    stopped_copy,
    weights,
)

STOCK_SCRIPT = Path(find_spec("detectron2").origin).parents[1] / "tools/lazyconfig_train_net.py"


def test_detectron2s_own_script_gives_the_same(data, tmp_path):
    # Each in a new process: this one may round otherwise, and Adam magnifies that.
    for name, script in dict(stock=STOCK_SCRIPT, own=SCRIPT).items():
        done = run_apart(script, *command(data, tmp_path / name))
        assert done.returncode == 0, done.stderr
    torch.testing.assert_close(weights(tmp_path / "stock"), weights(tmp_path / "own"))
    assert recalls(tmp_path / "stock") == pytest.approx(recalls(tmp_path / "own"))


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
        "model.detector.rcnn.roi_heads.num_classes = 100\n"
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
    source = f"train.init_checkpoint={tmp_path / 'two/model'}"
    run_here(data, tmp_path / "one", source, flags=["--eval-only"])
    assert recalls(tmp_path / "two") == pytest.approx(recalls(tmp_path / "one"))
    assert recalls(tmp_path / "one")["predcls/R@100"] > 0
    if launcher == "detectron2":
        resumed = stopped_copy(tmp_path / "two", tmp_path / "resumed", "model_0000003.pth")
        done = run_apart(SCRIPT, *command(data, resumed, flags=["--num-gpus", "2", "--resume"]))
        assert done.returncode == 0, done.stderr
        torch.testing.assert_close(weights(resumed), weights(tmp_path / "two"))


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
