"""Starting short training runs, and reading what they leave."""

import json
import os
import shutil
import subprocess
import sys

import torch
from detectron2.engine import default_argument_parser

from sgg_plugin.engine.training import run
from tests.conftest import ROOT

SCRIPT = ROOT / "tools/lazyconfig_train_net.py"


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


def weights(output):
    return torch.load(output / "model_final.pth")["model"]


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def stopped_copy(trained, folder, checkpoint="model_0000001.pth"):
    """The run as a kill after that checkpoint leaves it."""
    shutil.copytree(trained, folder, dirs_exist_ok=True)
    shutil.rmtree(folder / "model")
    (folder / "model_final.pth").unlink()
    (folder / "last_checkpoint").write_text(checkpoint)
    return folder
