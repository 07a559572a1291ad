"""The examples of docs/formats.md and docs/own-data.md."""

import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from sgg_plugin import read_annotations
from sgg_plugin.cli import main
from sgg_plugin.formats import readers, reading
from tests.formats import samples

ROOT = Path(__file__).parents[2]
# No download, and a moment's work.
QUICKLY = [
    "model.detector.rcnn.backbone.bottom_up.pretrained=False",
    "model.detector.rcnn.proposal_generator.post_nms_topk=[20,20]",
    "dataloader.train.mapper.augmentations.0.short_edge_length=64",
    "dataloader.test.mapper.augmentations.0.short_edge_length=64",
    "train.max_iter=2",
]


def examples(page, language):
    text = (ROOT / "docs" / page).read_text(encoding="utf-8")
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


def run_commands(page):
    for line in "".join(examples(page, "sh")).splitlines():
        program, *arguments = shlex.split(line)
        if program == "sgg":
            assert main(arguments) == 0
        else:
            arguments += QUICKLY if "--config-file" in arguments else []
            subprocess.run(
                [sys.executable if program == "python" else program, *arguments], check=True
            )


@pytest.fixture(autouse=True)
def checkout(tmp_path, monkeypatch):
    for name in ("configs", "examples", "tools"):
        (tmp_path / name).symlink_to(ROOT / name)
    monkeypatch.chdir(tmp_path)


def test_reading_inspecting_and_converting(capsys):
    samples.vrd(Path("datasets/vrd"), "test")
    exec(examples("formats.md", "python")[0], {})
    assert "('person', 'ride', 'horse')" in capsys.readouterr().out
    run_commands("formats.md")
    converted = read_annotations("output/reldn/detections_test.json")
    assert samples.triplets_by_image(converted) == samples.EXPECTED
    line = samples.save(Path("a.jsonl"), examples("formats.md", "json")[0])
    assert read_annotations(line).graphs[0].triplets() == [("person", "ride", "horse")]


def test_every_format_is_in_the_table():
    page = (ROOT / "docs/formats.md").read_text(encoding="utf-8")
    assert all(f"\n| `{name}` |" in page for name in reading.formats())


def test_a_new_format_is_one_file(tmp_path, monkeypatch):
    samples.save(tmp_path / "new/ledger.py", examples("formats.md", "python")[1])
    monkeypatch.setattr(readers, "__path__", [*readers.__path__, str(tmp_path / "new")])
    monkeypatch.setattr(reading, "formats", reading.formats.__wrapped__)
    things = [["cat", 1, 2, 3, 4], ["mat", 0, 5, 9, 2]]
    content = {"ledger": [{"photo": "a.jpg", "things": things, "links": [[0, "on", 1]]}]}
    annotations = read_annotations(samples.save(tmp_path / "a.json", content))
    assert (annotations.format, annotations.graphs[0].triplets()) == (
        "ledger",
        [("cat", "on", "mat")],
    )


def test_from_a_spreadsheet_to_a_trained_model():
    run_commands("own-data.md")
    assert Path("datasets/own/train.csv").read_text().startswith(examples("own-data.md", "csv")[0])
    vocabulary = json.loads(Path("output/own_data/model/vocabulary.json").read_text())
    assert vocabulary["predicates"] == ["behind", "next to", "on", "wears"]
    assert len(read_annotations("output/own_data/graphs/graphs.jsonl").graphs) == 2

    from sgg_plugin.data import load_dataset_dicts

    exec(examples("own-data.md", "python")[1], {})
    assert [len(record["relations"]) for record in load_dataset_dicts("own_train")] == [4, 4]
