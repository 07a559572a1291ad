"""Several models, their seeds, and the files for a paper."""

import csv
import html
import json
import re
from dataclasses import replace
from pathlib import Path

import pytest
from markdown_it import MarkdownIt
from pytest import approx

from sgg_plugin import evaluate_models
from sgg_plugin.cli import main
from sgg_plugin.formats.lines import write_lines
from tests.graphs import make_graph

OBJECTS = [("man", [0, 0, 100, 200]), ("horse", [50, 100, 300, 300])]
TRUTH = [make_graph(OBJECTS, [(0, "ride", 1)], f"{n}.jpg") for n in range(10)]


def run(recall, shift=0):
    """Predictions with this recall. Shifted boxes make them SGDet's."""
    return [
        replace(graph, boxes=graph.boxes + shift, predicates=["ride" if 10 * n < recall else "on"])
        for n, graph in enumerate(TRUTH)
    ]


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_lines(TRUTH, "test.jsonl")
    for recall in (20, 30, 70):
        write_lines(run(recall), f"lr=0.1/seed{recall}/graphs.jsonl")
    write_lines(run(10, shift=10), "detected.jsonl")
    write_lines(run(50), "b.jsonl")


def sgg(*arguments):
    return main(["evaluate", "test.jsonl", *arguments])


def test_seeds_are_averaged_within_a_task(capsys):
    tables = ["--table", "t.md", "--table", "t.csv", "--table", "t.tex", "--metrics", "R@50"]
    assert sgg("A=detected.jsonl", "A=lr=0.1/seed*", "b.jsonl", *tables, "--per-predicate") == 0
    out = capsys.readouterr().out
    assert re.search(r"^A +predcls +3 +40.00 ± 26.46$", out, re.MULTILINE)  # the root of 1400 / 2
    assert re.search(r"A \(predcls\)\n.*\n.*\nride +head +10 +40.00", out)

    rows = list(csv.reader(Path("t.csv").read_text("utf-8-sig").splitlines()))
    assert rows[0][:5] == ["model", "task", "runs", "R@50", "R@50 std"]
    assert [*map(float, rows[1][2:5])] == approx([3, 40, 700**0.5])
    assert [row[:5] for row in rows[2:]] == [
        ["A", "sgdet", "1", "10.0", ""],
        ["b.jsonl", "predcls", "1", "50.0", ""],
    ]
    markdown = re.sub(" +", " ", Path("t.md").read_text("utf-8")).splitlines()
    assert [markdown[0], *markdown[2:4]] == [
        "| Model | Runs | PredCls R@50 | SGDet R@50 |",
        "| A | 3/1 | 40.00 ± 26.46 | 10.00 |",
        "| b.jsonl | 1 | **50.00** | - |",
    ]
    assert Path("t.tex").read_text().splitlines()[1:] == [
        r"\begin{tabular}{lrrr}",
        r"\toprule",
        r" &  & \multicolumn{1}{c}{PredCls} & \multicolumn{1}{c}{SGDet} \\",
        r"\cmidrule(lr){3-3} \cmidrule(lr){4-4}",
        r"Model & Runs & R@50 & R@50 \\",
        r"\midrule",
        r"A & 3/1 & 40.00 $\pm$ 26.46 & 10.00 \\",
        r"b.jsonl & 1 & \textbf{50.00} & - \\",
        r"\bottomrule",
        r"\end{tabular}",
    ]


def test_files_without_a_name_are_models_of_their_own(capsys, caplog):
    assert sgg("lr=0.1/seed*/graphs.jsonl", "--json", "--plot", "recall.svg") == 0
    table = json.loads(capsys.readouterr().out)
    assert [(row["mean"]["R@20"], row["spread"]) for row in table["rows"]] == [
        (20, {}),
        (30, {}),
        (70, {}),
    ]
    assert table["metrics"] == [f"{family}@{k}" for family in ("R", "mR") for k in (20, 50, 100)]
    assert caplog.text.count("predicates that the truth never uses") == 1
    assert "seed70" in Path("recall.svg").read_text()


def test_names_stay_text():
    names = [
        "=SUM(A1)",
        "a|b *c* <i>d</i> `e` [f](g) &amp; \\",
        "[h]_1 & 50% $x^2$ \\input{i}",
        "007",
    ]
    table = evaluate_models(TRUTH, {name: [run(50)] for name in [*names, "j\nk\x1b"]})
    page = MarkdownIt().enable("table").render(table.to_markdown())
    cells = re.findall(r'<td style="text-align:left">(.*?)</td>', page)
    assert list(map(html.unescape, cells)) == [*names, "j k"] and "<" not in "".join(cells)
    first_cells = [row[0] for row in csv.reader(table.to_csv().splitlines())]
    assert first_cells[1:5] == ["'=SUM(A1)", *names[1:]]
    escaped = r"{[}h]\_1 \& 50\% \$x\textasciicircum{}2\$ \textbackslash{}input\{i\} & 1 & "
    assert f"\n{escaped}" in table.to_latex()
    assert "\n007 " in str(table) and "\x1b" not in str(table)


def test_a_table_replaces_only_an_earlier_one_unless_asked(capsys):
    Path("mine.tex").write_text("mine")
    assert sgg("b.jsonl", "--table", "mine.tex") == 1 and Path("mine.tex").read_text() == "mine"
    assert sgg("b.jsonl", "--table", "mine.tex", "--overwrite") == 0
    assert sgg("b.jsonl", "detected.jsonl", "--table", "mine.tex") == 0
    assert "detected.jsonl" in Path("mine.tex").read_text()
    assert main(["convert", "b.jsonl", "b.csv"]) == 0
    assert sgg("B=b.csv", "--table", "b.csv", "--overwrite") == 1
    assert "it is an input" in capsys.readouterr().err
