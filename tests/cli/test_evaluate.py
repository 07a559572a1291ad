import json
import re
import shlex
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from PIL import Image

from benchmarks.generated_graphs import generate
from sgg_plugin import SggError, convert, evaluate
from sgg_plugin.cli import main
from sgg_plugin.formats.lines import write_lines
from sgg_plugin.metrics.protocols import PROTOCOLS
from sgg_plugin.visualization.recall import plot_predicate_recall

TRUTH, PREDICTIONS = zip(*generate(6), strict=True)
MANUAL = Path(__file__).parents[2] / "docs/evaluation.md"


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_lines(TRUTH, "test.jsonl")
    write_lines(TRUTH[:2], "train.jsonl")
    write_lines(PREDICTIONS, "graphs.jsonl")
    write_lines(PREDICTIONS[1:], "baseline.jsonl")


def sgg(capsys, arguments):
    status = main(["evaluate", *shlex.split(arguments)])
    return status, *capsys.readouterr()


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_json_is_the_python_calls_report(capsys, protocol):
    status, out, _ = sgg(capsys, f"test.jsonl graphs.jsonl --protocol {protocol} --ks 5,50 --json")
    assert (status, json.loads(out)) == (
        0,
        evaluate(TRUTH, PREDICTIONS, protocol, ks=[5, 50]).to_dict(),
    )


def test_truth_and_training_set_may_be_in_another_format(capsys):
    for split in ("test", "train"):
        convert(f"{split}.jsonl", f"{split}.json", "coco")
    _, out, _ = sgg(capsys, "test.json graphs.jsonl --train train.json --json")
    report = evaluate(TRUTH, PREDICTIONS, train=TRUTH[:2])
    assert (json.loads(out)["metrics"], json.loads(out)["groups"]) == (
        report.metrics,
        report.groups,
    )
    assert json.loads(out)["fingerprint"] == report.fingerprint


@pytest.mark.parametrize(("name", "to"), [("a.json", "coco"), ("a.csv", "table")])
def test_predictions_may_be_in_another_format(name, to):
    convert("graphs.jsonl", name, to)
    assert evaluate("test.jsonl", name).metrics == evaluate(TRUTH, PREDICTIONS).metrics


def test_the_table_the_warnings_and_the_plot(capsys, caplog):
    _, out, _ = sgg(capsys, "test.jsonl baseline.jsonl --per-predicate --plot plots/recall.png")
    recall = evaluate(TRUTH, PREDICTIONS[1:]).metrics["R@50"]
    assert re.search(rf"^R +\S+ +{recall:.2f} ", out, re.MULTILINE)
    assert "\nrel 0 " in out and "\nobject mislabelled " in out
    assert "images without predictions, which score 0: '0.jpg'" in caplog.text
    assert Image.open("plots/recall.png").format == "PNG"


@pytest.mark.parametrize("size", [(400, 300), (None, None)])
def test_the_truth_follows_photos_that_were_resized_after_annotation(capsys, size):
    Path("small").mkdir()
    for graph in TRUTH:
        Image.new("L", (400, 300)).save(Path("small", graph.file_name))
    halved = [replace(g, width=size[0], height=size[1], boxes=g.boxes / 2) for g in PREDICTIONS]
    write_lines(halved, "halved.jsonl")
    _, out, _ = sgg(capsys, "test.jsonl halved.jsonl --images small --json")
    assert json.loads(out)["metrics"] == evaluate(TRUTH, PREDICTIONS).metrics


@pytest.mark.parametrize("photo_size", [(400, 300), (600, 800), (1600, 1200)])
@pytest.mark.parametrize("has_sizes", [True, False])
def test_photos_beside_the_truth_change_nothing(capsys, photo_size, has_sizes):
    for name, graphs in (("test", TRUTH), ("graphs", PREDICTIONS)):
        unsized = [replace(graph, width=None, height=None) for graph in graphs]
        write_lines(graphs if has_sizes else unsized, f"{name}.jsonl")
    commands = ["test.jsonl test.jsonl --json", "test.jsonl graphs.jsonl --json"]
    before = [sgg(capsys, command) for command in commands]
    for graph in TRUTH:
        Image.new("L", photo_size).save(graph.file_name)
    assert [sgg(capsys, command) for command in commands] == before
    assert json.loads(before[1][1]) == evaluate("test.jsonl", "graphs.jsonl").to_dict()


def test_predictions_at_the_recorded_size_need_not_be_at_the_named_photos(capsys):
    for graph in TRUTH:
        Image.new("L", (400, 300)).save(graph.file_name)
    _, out, _ = sgg(capsys, "test.jsonl graphs.jsonl --images . --json")
    assert json.loads(out)["metrics"] == evaluate(TRUTH, PREDICTIONS).metrics


def test_an_unreadable_photo_does_not_shrink_the_test_set(capsys):
    Path("0.jpg").write_text("404")
    _, out, _ = sgg(capsys, "test.jsonl baseline.jsonl --json")
    assert json.loads(out) == evaluate(TRUTH, PREDICTIONS[1:]).to_dict()


def test_two_files_are_compared(capsys):
    _, out, _ = sgg(capsys, "test.jsonl baseline.jsonl graphs.jsonl --json")
    found = json.loads(out)["differences"]["R@100"]
    assert found["low"] == 0 < found["difference"] < found["high"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("train.jsonl graphs.jsonl", "sgg: graphs.jsonl: unknown images"),
        ("test.jsonl twice.jsonl", "sgg: twice.jsonl: the image '0.jpg' is repeated"),
        ("graphs.jsonl test.jsonl", "name the truth first"),
        ("test.jsonl a.txt", "sgg: a.txt: it holds no relations (it was taken for the yolo"),
        ("test.jsonl graphs.jsonl --table a.txt", "must end in .md, .csv or .tex"),
        ("test.jsonl graphs.jsonl --metrics AP", "no run has the metric 'AP', only R@20"),
        ("test.jsonl a=graphs.jsonl a=./graphs.jsonl", "no file in it twice"),
        ("test.jsonl a=seed*.jsonl", "seed*.jsonl: no such file"),
        ("test.jsonl absent.jsonl", "absent.jsonl"),
        ("test.jsonl graphs.jsonl --zero-shot test.jsonl", "sgg: test.jsonl: expected a list"),
    ],
)
def test_a_failure_is_one_line(capsys, arguments, message):
    write_lines(PREDICTIONS * 2, "twice.jsonl")
    Path("a.txt").write_text("0 0.5 0.5 0.2 0.2")
    status, out, err = sgg(capsys, arguments)
    assert (status, out, len(err.splitlines())) == (1, "", 1)
    assert message in err


def test_the_command_loads_neither_torch_nor_matplotlib():
    program = (
        "import sys; from sgg_plugin.cli import main;"
        "assert main(['evaluate', 'test.jsonl', 'graphs.jsonl']) == 0;"
        "assert not {'torch', 'detectron2', 'matplotlib'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], check=True, capture_output=True)


def test_the_manuals_examples_run(capsys):
    manual = MANUAL.read_text(encoding="utf-8")
    for seed in ("motifs-1", "motifs-2", "vctree-1", "vctree-2"):
        write_lines(PREDICTIONS, f"output/{seed}/graphs.jsonl")
    commands = re.findall(r"^sgg evaluate (.*)", manual, re.MULTILINE)
    assert len(commands) >= 3
    assert [sgg(capsys, command)[0] for command in commands] == [0] * len(commands)
    programs = re.findall(r"```python\n(.*?)```", manual, re.DOTALL)
    assert programs
    for program in programs:
        exec(program, {})


@pytest.mark.parametrize("options", ["", "--json", "test.jsonl"])
def test_names_cannot_command_the_terminal(capsys, caplog, options):
    graphs = [replace(g, predicates=[f"\x1b[2J\x9b{p}" for p in g.predicates]) for g in TRUTH]
    write_lines(graphs, "test.jsonl")
    write_lines(graphs[1:], "a\x1b[2J.jsonl")
    arguments = f"test.jsonl a\x1b[2J.jsonl {options} --train a\x1b[2J.jsonl --per-predicate"
    status, out, _ = sgg(capsys, arguments)
    assert status == 0 and "[2J" in out
    assert not {"\x1b", "\x9b"} & set(out + "".join(caplog.messages))


def test_the_plot_replaces_only_an_earlier_plot_unless_asked(capsys):
    Path("mine.svg").write_text("mine")
    status, out, err = sgg(capsys, "test.jsonl graphs.jsonl --plot mine.svg")
    assert (status, out, Path("mine.svg").read_text()) == (1, "", "mine") and "--overwrite" in err
    with pytest.raises(SggError, match="exists"):
        plot_predicate_recall({"a": evaluate(TRUTH, PREDICTIONS)}, "mine.svg")
    assert sgg(capsys, "test.jsonl graphs.jsonl --plot mine.svg --overwrite")[0] == 0
    assert sgg(capsys, "test.jsonl baseline.jsonl --plot mine.svg")[0] == 0
    assert "<svg" in Path("mine.svg").read_text()


@pytest.mark.parametrize("target", ["0.jpg --images .", "link.png"])
def test_the_plot_never_replaces_an_input_or_a_photo_of_the_truth(capsys, target):
    Image.new("L", (800, 600)).save("0.jpg")
    Path("link.png").hardlink_to("graphs.jsonl")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    status, _, err = sgg(capsys, f"test.jsonl graphs.jsonl --overwrite --plot {target}")
    assert status == 1 and "it is an input" in err
    assert {path: path.read_bytes() for path in Path().iterdir()} == before
