"""The examples of the README and of the pages on training and architecture, and every link."""

import re
import shlex
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest
import skimage.data
from detectron2.engine import default_argument_parser
from PIL import Image

import sgg_plugin
from sgg_plugin import SggError, cli
from sgg_plugin.checkpoint import load_model
from sgg_plugin.engine.training import run
from sgg_plugin.structures import to_scene_graph
from tests.conftest import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def run_python(page):
    names = {"__name__": __name__}
    for block in blocks(page, "python"):
        exec(block, names)
    return names


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in headings]


def test_the_readme(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Image.fromarray(skimage.data.coffee()).save("photo.jpg")
    assert "cup" in run_python("README.md")["graph"].labels
    [command] = re.findall(r"^\.venv/bin/sgg ([^#\n]*)", "".join(blocks("README.md", "sh")), re.M)
    assert cli.main(command.split()) == 0
    assert list(tmp_path.glob("output/predictions/pictures/*"))


def test_the_training_page(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "configs").symlink_to(ROOT / "configs")
    shorter = "train.max_iter=2 model.max_boxes=3 dataloader.train.dataset.names=synthetic_val"
    for command in blocks("docs/training.md", "sh"):
        run(default_argument_parser().parse_args(shlex.split(f"{command} {shorter}")[2:]))
    assert "sgdet/R@50" in (tmp_path / "scores/metrics.json").read_text()
    assert run_python("docs/training.md")["model"].vocabulary.predicates == ("ride", "feed")


def test_the_architecture_pages_own_scorer_trains_and_predicts(tmp_path):
    files = ["corner_scorer.py", "corner_config.py", "table.py"]
    programs = [*blocks("docs/architecture.md", "python"), blocks("docs/own-data.md", "python")[-1]]
    for name, code in zip(files, programs, strict=True):
        (tmp_path / name).write_text(code)
    (tmp_path / "tools").symlink_to(ROOT / "tools")
    (tmp_path / "datasets/own/images").mkdir(parents=True)
    Image.fromarray(skimage.data.coffee()).save(tmp_path / "datasets/own/images/coffee.png")

    def run_command(command):
        program, *arguments = shlex.split(command)
        program = Path(sys.executable).with_name(program)
        return subprocess.run([program, *arguments], cwd=tmp_path, capture_output=True, text=True)

    training, prediction = blocks("docs/architecture.md", "sh")[0].splitlines()
    trained = run_command(training)
    assert trained.returncode == 0, trained.stderr
    start = (trained.stdout + trained.stderr).partition("Starting training")[0]
    assert "--trust corner_scorer.CornerScorer" in start
    assert "predcls/R@50" in (tmp_path / "output/corners/metrics.json").read_text()
    predicted = run_command(prediction)
    assert "cup - on - saucer" in predicted.stdout, predicted.stderr
    with pytest.raises(SggError, match=r"--trust corner_scorer\.CornerScorer"):
        load_model(tmp_path / "output/corners/model")


def test_the_python_reference(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Image.fromarray(skimage.data.coffee()).save("photo.jpg")
    example = run_python("docs/api.md")
    assert "cup" in to_scene_graph({}, example["output"]).labels
    assert (tmp_path / "picture.png").exists()

    table, listed = (ROOT / "docs/api.md").read_text().partition("\n## ")[0], set()
    for module_name, cell in re.findall(r"^\| ?(?:`(.*?)`)? \| (`.*?) \|", table, re.MULTILINE):
        if module_name:
            module = import_module(module_name)
        listed |= {getattr(module, name) for name in re.findall(r"`(\w+)`", cell)}
    assert listed >= {getattr(sgg_plugin, name) for name in sgg_plugin.__all__}
    assert [member for member in listed if not member.__doc__] == []
