"""No command that writes may change a file of the user's."""

import random
import shutil
from pathlib import Path

import pytest
from detectron2.data.detection_utils import read_image
from detectron2.engine import default_argument_parser
from PIL import Image

from sgg_plugin import SggError
from sgg_plugin.cli import main
from sgg_plugin.data import synthetic
from sgg_plugin.engine import training
from sgg_plugin.formats.lines import write_lines
from tests.conftest import ROOT
from tests.tiny_models import prior_model, random_model

TRAINING = (
    f"--config-file {ROOT}/configs/quick/reldn.py train.output_dir=. model.width=16 "
    "dataloader.train.dataset.names=../in/truth.jsonl "
    "dataloader.test.dataset.names=../in/truth.jsonl "
    "dataloader.train.total_batch_size=2 train.max_iter=1"
)
PREDICT = "predict ../in/0.png ../in/1.png --model ../in/model --output . --min-score 0"
# Each is run in the folder that it writes to. Later commands of a list meet the earlier's files.
COMMANDS = {
    "predict": [
        f"{PREDICT} --top-k 2 --html --features --diagram dot",
        f"{PREDICT} --top-k 3 --no-pictures",
    ],
    "view": ["view ../in/scored.jsonl --output index.html"],
    "export": ["export ../in/prior scorer.onnx"],
    "convert": ["convert ../in/truth.jsonl graphs.jsonl", "convert ../in/truth.jsonl train.csv"],
    "convert to coco": ["convert ../in/truth.jsonl coco.json --to coco"],
    "convert to reldn": ["convert ../in/truth.jsonl . --to reldn"],
    "inspect": ["inspect ../in/truth.jsonl --plot plot.png", "inspect ../in/truth.jsonl --draw ."],
    "evaluate": ["evaluate ../in/truth.jsonl ../in/scored.jsonl --plot plot.png"],
    "train": [f"train {TRAINING}", f"train --resume {TRAINING} train.max_iter=2"],
    "eval-only": [f"train --eval-only {TRAINING} train.init_checkpoint=../in/trained.pth"],
}
BYSTANDERS = [
    *("notes.txt", "pictures/mine.jpg", "features/mine.npz", "diagrams/mine.svg"),
    *("inference/mine.json", "model_best.pth", ".hidden"),
]


def run(command):
    """Whether the command succeeded. A refusal is the only other outcome allowed."""
    name, *arguments = command.split()
    if name != "train":
        return main([name, *arguments]) == 0
    try:
        training.run(default_argument_parser().parse_args(arguments))
    except SggError:
        return False
    return True


def snapshot(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def plant(names):
    for path in map(Path, names):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"the user's {path}")
    return {Path(name): Path(name).read_bytes() for name in names}


def assert_unchanged(files):
    changed = [path for path in files if not path.is_file() or path.read_bytes() != files[path]]
    assert changed == []


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    """Holds the inputs in `in`: photos, annotations, predictions and models."""
    root = tmp_path_factory.mktemp("foreign")
    inputs, graphs = root / "in", synthetic.synthetic_annotations(9, 2).graphs
    random_model(inputs / "model"), prior_model(inputs / "prior")
    for index, graph in enumerate(graphs):
        Image.fromarray(read_image(graph.file_name, "RGB")).save(inputs / f"{index}.png")
        graph.file_name = f"{index}.png"
    write_lines(graphs, inputs / "truth.jsonl")
    write_lines(graphs[:1], inputs / "excluded.jsonl")
    for graph in graphs:
        graph.relation_scores = 1 / (2 + graph.pairs[:, 0])
    write_lines(graphs, inputs / "scored.jsonl")
    (root / "trained").mkdir()
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(root / "trained")
        assert run(f"train {TRAINING}")
    shutil.copy(root / "trained/model_final.pth", inputs / "trained.pth")
    return root


@pytest.mark.parametrize("name", COMMANDS)
def test_foreign_files_are_unchanged(root, monkeypatch, name):
    def enter(suffix):
        (root / f"{name}-{suffix}").mkdir()
        monkeypatch.chdir(root / f"{name}-{suffix}")

    commands, inputs = COMMANDS[name], snapshot(root / "in")
    overwrite = "" if commands[0].startswith("train") else " --overwrite"

    # Files that are not in the way survive even --overwrite. This also finds what is written.
    enter("beside")
    foreign, targets = plant(BYSTANDERS), set()
    for command in commands:
        assert run(command + overwrite)
        targets |= snapshot(".").keys() - foreign.keys()
    assert_unchanged(foreign)
    targets = sorted(path for path in targets if not path.name.startswith(".sgg-"))
    assert targets

    # Files in the way: each alone, in a new folder.
    for number, target in enumerate(targets):
        enter(number)
        foreign = plant([target, *BYSTANDERS])
        for command in commands:
            run(command)
        assert_unchanged(foreign)

    # Any of the outputs that the user has since changed. Logs only grow, so they are left out.
    seeded = random.Random(name)
    growing = ("log.txt", "metrics.json", "last_checkpoint")
    editable = [path for path in targets if path.name not in growing]
    enter("edited")
    assert run(commands[0])
    foreign = plant(seeded.sample(editable, (len(editable) + 1) // 2))
    for command in commands:
        run(command)
    assert_unchanged(foreign | inputs)


@pytest.mark.parametrize(
    "command",
    [
        "convert truth.jsonl truth.jsonl",
        "convert truth.jsonl link.jsonl",
        "convert truth.jsonl excluded.jsonl --exclude excluded.jsonl",
        "inspect truth.jsonl --plot 0.png",
        "inspect excluded.jsonl --plot 1.png",
        "inspect excluded.jsonl --plot images/train/2.png",
        "convert excluded.jsonl 1.png",
        "evaluate truth.jsonl scored.jsonl --plot link.png",
        "evaluate truth.jsonl scored.jsonl --plot 0.png",
        "evaluate truth.jsonl scored.jsonl --plot images/train/2.png",
        "view scored.jsonl --truth truth.jsonl --output link.html",
        "predict --boxes out/graphs.jsonl --model model --output out",
        "predict --boxes truth.jsonl --exclude out/graphs.jsonl --model model --output out",
        "predict out/pictures --model model --output out",
    ],
)
def test_inputs_are_safe_even_from_overwrite(root, tmp_path, monkeypatch, capsys, command):
    monkeypatch.chdir(shutil.copytree(root / "in", tmp_path / "in"))
    for name in ("link.jsonl", "link.html", "link.png"):
        Path(name).symlink_to("truth.jsonl")
    Path("images/train").mkdir(parents=True)
    shutil.copy("0.png", "images/train/2.png")
    assert run("predict 0.png --model model --output out")
    before = snapshot(".")
    assert not run(f"{command} --overwrite")
    assert "input" in capsys.readouterr().err
    assert_unchanged(before)
