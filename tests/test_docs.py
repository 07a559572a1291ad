"""The examples of the README and of the pages on training and architecture, and every link."""

import re
import shlex

import pytest
import skimage.data
from detectron2.engine import default_argument_parser
from PIL import Image

from sgg_plugin import cli
from sgg_plugin.checkpoint import load_model
from sgg_plugin.engine.training import run, train
from tests.conftest import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def run_python(page):
    names = {"__name__": __name__}
    for block in blocks(page, "python"):
        exec(block, names)
    return names


@pytest.mark.parametrize("page", PAGES, ids=lambda it: it.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", it).replace(" ", "-") for it in headings]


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


def test_the_new_method_of_the_architecture_page(tmp_path):
    names = run_python("docs/architecture.md")
    config = names["config"]
    config.train.update(max_iter=2, output_dir=str(tmp_path))
    config.dataloader.train.dataset.names = "synthetic_val"
    train(config)
    assert "predcls/R@50" in (tmp_path / "metrics.json").read_text()
    scorer = load_model(tmp_path / "model", trusted=[names["CornerScorer"]]).scorer
    assert isinstance(scorer, names["CornerScorer"])
