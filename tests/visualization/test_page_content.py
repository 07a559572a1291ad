"""What the page says of hits, misses and matched objects."""

import json
import re
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from sgg_plugin import evaluate
from sgg_plugin.cli import main
from sgg_plugin.formats.lines import write_lines
from sgg_plugin.metrics.protocols import PROTOCOLS
from sgg_plugin.visualization import PageEntry
from sgg_plugin.visualization.page_content import entry_content
from tests.graphs import make_graph, riders


@pytest.fixture
def show(tmp_path, monkeypatch):
    """Runs `sgg view`, and gives the content of the page's entries."""
    monkeypatch.chdir(tmp_path)

    def show(predictions, truth, options=""):
        write_lines(predictions, "graphs.jsonl"), write_lines(truth, "truth.jsonl")
        assert main(f"view . --truth truth.jsonl {options}".split()) == 0
        page = Path("index.html").read_text(encoding="utf-8")
        return list(map(json.loads, re.findall(r'class="entry"[^>]*>(.*)</script>', page)))

    return show


def column(number):
    return [20 * number, 0, 20 * number + 10, 10]


def names(graph):
    return [(item["name"], item.get("copy")) for item in graph["objects"]]


def test_each_cause_says_what_was_predicted_instead(show):
    labels = ["person", "horse", "hat", "dog", "person"]
    relations = [(0, "ride", 1), (0, "wear", 2), (3, "near", 1), (1, "under", 0), (4, "feed", 1)]
    truth = make_graph(
        list(zip(labels, map(column, range(5)), strict=True)), [*relations, (4, "near", 0)]
    )
    objects = [
        *(("person", column(4)), ("horse", column(1)), ("person", [1, 0, 10, 10])),
        *(("cat", column(3)), ("person", column(0)), ("person", column(9))),
    ]
    relations = [(0, "feed", 1, 0.1), (1, "near", 4, 0.5), (2, "ride", 1, 0.9)]
    [entry] = show([make_graph(objects, relations)], [truth], "--k 2")
    assert [relation[4:] for relation in entry["truth"]["relations"]] == [
        ["hit", "rank 1"],
        ["object not detected", "hat"],
        ["object mislabelled", "dog as cat"],
        ["wrong predicate", "near"],
        ["ranked below K", "rank 3"],
        ["ranked below K", "pair not listed"],
    ]
    assert [relation[4:5] for relation in entry["predicted"]["relations"]] == [["hit"], [], []]
    assert names(entry["predicted"]) == [
        *(("person 2", None), ("horse", None), ("person 1", 2)),
        *(("cat", None), ("person 1", None), ("person 3", None)),
    ]


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_the_marks_add_up_to_the_evaluators_report(show, protocol):
    random = np.random.default_rng(0)

    def graph(name, relation_count):
        labels, places = random.choice(["a", "b"], 8).tolist(), random.integers(6, size=8)
        pairs = [random.permutation(8)[:2] for _ in range(relation_count)]
        relations = [(s, str(random.choice(["on", "by"])), o, random.random()) for s, o in pairs]
        return make_graph(list(zip(labels, map(column, places), strict=True)), relations, name)

    truth = [replace(graph(f"{i}.jpg", 12), relation_scores=None) for i in range(40)]
    predictions = [graph(f"{i}.jpg", 40) for i in range(40)]
    entries = show(predictions, truth, f"--protocol {protocol} --k 10")
    rows = [row for entry in entries for row in entry["truth"]["relations"] if row[4:]]
    report = evaluate("truth.jsonl", "graphs.jsonl", protocol, ks=[10])
    verdicts = Counter(row[4] for row in rows)
    assert len(rows) == report.relations and verdicts.pop("hit")
    assert verdicts == report.misses["@10"]


def test_truth_of_another_size_is_matched_and_drawn_in_the_same_place(show):
    truth = replace(riders(), relation_scores=None)
    [entry] = show([riders().resized(100, 50)], [truth])
    assert entry["truth"]["objects"] == entry["predicted"]["objects"]
    assert entry["truth"]["relations"][0][4] == "hit"


def test_files_that_the_evaluator_refuses_are_shown_unmarked(show, caplog):
    truth = replace(riders(), labels=["<b>man", "pony", "<b>man", "oak"])
    [entry] = show([riders()], [truth, replace(truth, file_name="b.jpg")])
    assert {len(relation) for relation in entry["truth"]["relations"]} == {4}
    page = Path("index.html").read_text(encoding="utf-8")
    for note in ("not marked: the predictions and the truth have no label", "on this page: 1."):
        assert note in page and note in caplog.text
    assert "<b>" not in page


def test_no_colour_repeats_and_a_box_without_a_label_is_an_object():
    graph = make_graph([("", column(number)) for number in range(100)])
    objects = entry_content(PageEntry(graph))["predicted"]["objects"]
    assert len({item["colour"] for item in objects}) == 100
    assert objects[0]["name"] == "object 1"
