"""The examples of docs/prediction.md, docs/viewer.md and an exported scorer, and the demo."""

import re
import runpy
import shlex
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from PIL import Image

from sgg_plugin.cli import main
from sgg_plugin.formats.lines import read_lines, write_lines
from tests.conftest import ROOT
from tests.graphs import riders


def test_the_page(photo, video, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=":")
    photo("photo.jpg"), photo("photos/a.jpg"), video.rename("clip.mp4")
    write_lines([replace(riders(), predicates=["next to", "riding", "on"])], "annotations.jsonl")
    Path("predicates.txt").write_text("riding\nnext to\n")
    page = "".join(
        (ROOT / f"docs/{name}.md").read_text("utf-8") for name in ("prediction", "viewer")
    )
    page += (ROOT / "docs/onnx.md").read_text().partition("## The scorer alone")[2]
    names = {}
    for language, code in re.findall(r"```(sh|python)\n(.*?)```", page, re.DOTALL):
        if language == "python":
            exec(code, names)
        else:
            assert all(main(shlex.split(line)[1:]) == 0 for line in code.splitlines())
    assert names["graph"].triplets() == [("person", "riding", "horse")]
    assert names["probabilities"].shape == (2, 2) and names["probabilities"][0].argmax() == 0


def test_the_demo_ends_by_naming_a_picture(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(SystemExit, match="0"):
        runpy.run_path(str(ROOT / "tools/demo.py"), run_name="__main__")
    assert Image.open(capsys.readouterr().out.split()[-1]).width > 800
    [graph] = read_lines("output/demo/graphs.jsonl")
    assert ("cup", "on", "saucer") in graph.triplets()
