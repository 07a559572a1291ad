import sys
from pathlib import Path
from xml.etree import ElementTree

import networkx
import pytest

from sgg_plugin.errors import SggError
from sgg_plugin.visualization import describe, to_dot, to_networkx, to_svg
from tests.graphs import make_graph, riders


def svg_texts(graph):
    return sorted(node.text for node in ElementTree.fromstring(to_svg(graph)).findall(".//{*}text"))


def test_text_lists_the_best_triplet_first():
    assert describe(riders(frame=3)).splitlines() == [
        "a.jpg, frame 3",
        "  0.75  person 1 - ride - horse",
        "  0.50  person 1 - on - horse",
        "  0.25  person 2 - in front of - horse",
        "  also: tree",
    ]


def test_text_says_when_there_is_nothing_and_holds_no_terminal_codes():
    assert describe(make_graph([])) == "a.jpg\n  no objects found"
    graph = make_graph([("a\x1b[2Jb", [0, 0, 1, 1])])
    assert describe(graph) == "a.jpg\n  no relations found\n  objects: a [2Jb"


def test_svg_shows_every_node_and_link():
    names = ["horse", "in front of", "on", "person 1", "person 2", "ride", "tree"]
    assert svg_texts(riders()) == names


@pytest.mark.parametrize(
    "word", ["<b>x</b>", 'a"]; b [label="c', "back\\", r"\N\l", "&amp; &lt;", "a:b|{c}", "马"]
)
def test_labels_stay_text(word):
    graph = make_graph([(word, [0, 0, 1, 1]), ("z", [0, 0, 1, 1])], [(0, word, 1)])
    assert svg_texts(graph) == sorted([word, word, "z"])


def test_without_graphviz_dot_works_and_svg_gives_the_remedy(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(sys, "prefix", str(tmp_path))
    monkeypatch.setattr(sys, "base_prefix", str(tmp_path))
    assert "0 -> 1 [label=ride]" in to_dot(riders())
    with pytest.raises(SggError, match="install graphviz"):
        to_svg(riders())


def test_networkx_keeps_parallel_edges_and_lone_nodes():
    network = to_networkx(riders())
    assert network.nodes[2] == dict(
        label="person", name="person 2", x1=120, y1=20, x2=150, y2=90, score=0.7
    )
    assert list(network[0][1].values()) == [
        dict(predicate="ride", score=0.75),
        dict(predicate="on", score=0.5),
    ]
    assert network.degree(3) == 0


@pytest.mark.skipif(not Path(sys.prefix, "bin/dot").exists(), reason="Graphviz is elsewhere")
def test_svg_needs_no_activated_environment(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "ride" in svg_texts(riders())


@pytest.mark.parametrize("label", ["<马&>", "a\x1b", ""])
def test_networkx_survives_graphml(label, tmp_path):
    graph = riders()
    graph.labels[3] = label
    network = to_networkx(graph)
    networkx.write_graphml(network, tmp_path / "a.graphml")
    loaded = networkx.read_graphml(tmp_path / "a.graphml", node_type=int)
    assert dict(loaded.nodes(data=True)) == dict(network.nodes(data=True))
    assert list(loaded.edges(data=True)) == list(network.edges(data=True))


def test_a_box_without_a_label_has_a_neutral_name():
    graph = make_graph(
        [("", [0, 0, 1, 1]), ("cup", [0, 0, 1, 1]), ("", [1, 1, 2, 2])], [(1, "on", 0)]
    )
    assert describe(graph) == "a.jpg\n  cup - on - object 1\n  also: object 2"
    assert svg_texts(graph) == ["cup", "object 1", "object 2", "on"]
