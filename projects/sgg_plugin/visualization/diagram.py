"""A graph as nodes and links: Graphviz's DOT and SVG, and networkx."""

import os
import shutil
import subprocess
import sys
from typing import TYPE_CHECKING

import graphviz

from ..errors import SggError
from ..graph import SceneGraph
from ..graph.tracks import TRACK_ID, track_column
from ..terminal import printable
from .names import colours, empty_message, instance_names, shortened

if TYPE_CHECKING:
    import networkx

_MAX_LETTERS = 60


def to_dot(graph: SceneGraph) -> str:
    """The DOT source of a node-link diagram. This needs no Graphviz installation."""
    diagram = graphviz.Digraph(
        graph_attr=dict(rankdir="LR", fontname="sans-serif"),
        node_attr=dict(shape="box", style="rounded,filled", penwidth="0", fontname="sans-serif"),
        edge_attr=dict(color="#6b7280", fontname="sans-serif", fontsize="12"),
    )
    for row, (name, colour) in enumerate(zip(instance_names(graph), colours(graph), strict=True)):
        diagram.node(str(row), _literal(name), fillcolor=colour)
    for (subject, object_), predicate in zip(graph.pairs.tolist(), graph.predicates, strict=True):
        diagram.edge(str(subject), str(object_), _literal(predicate))
    if not graph.predicates:
        diagram.attr(label=empty_message(graph))
    return diagram.source


def to_svg(graph: SceneGraph) -> str:
    """The diagram, laid out by Graphviz's `dot` program."""
    # A program started as .venv/bin/python does not have its own environment on the PATH.
    places = [
        os.path.join(prefix, folder)
        for prefix in (sys.prefix, sys.base_prefix)
        for folder in ("bin", "Library/bin")  # the latter is conda's on Windows
    ]
    dot = shutil.which("dot", path=os.pathsep.join([*os.get_exec_path(), *places]))
    if dot is None:
        raise SggError(
            "SVG diagrams need Graphviz's `dot` program. Install it (`conda install graphviz`, "
            "`apt install graphviz` or `brew install graphviz`), or ask for DOT instead."
        )
    run = subprocess.run([dot, "-Tsvg"], input=to_dot(graph), capture_output=True, encoding="utf-8")
    if run.returncode:
        raise SggError(f"Graphviz could not lay out {graph.file_name}: {run.stderr}")
    return run.stdout


def to_networkx(graph: SceneGraph) -> "networkx.MultiDiGraph":
    """The graph for networkx, with only such attributes as GraphML and GEXF can hold.

    Nodes are rows of `graph.boxes`, with a label, a name, x1, y1, x2 and y2. Edges have a
    predicate. Both have a score if the graph has scores. A tracked object has its track_id.
    """
    import networkx  # slow to import, and nothing else here needs it

    network = networkx.MultiDiGraph(file_name=printable(graph.file_name))
    for row, name in enumerate(instance_names(graph)):
        score = {} if graph.object_scores is None else {"score": float(graph.object_scores[row])}
        box = dict(zip(("x1", "y1", "x2", "y2"), map(float, graph.boxes[row]), strict=True))
        network.add_node(row, label=printable(graph.labels[row]), name=name, **box, **score)
    for row, track_id in enumerate(track_column(graph)):
        network.nodes[row].update({} if track_id is None else {TRACK_ID: track_id})
    for row, (subject, object_) in enumerate(graph.pairs.tolist()):
        scores = graph.relation_scores
        score = {} if scores is None else {"score": float(scores[row])}
        network.add_edge(subject, object_, predicate=printable(graph.predicates[row]), **score)
    return network


def _literal(text: str) -> str:
    """Graphviz reads backslashes, `<...>` and `&name;` in a label as markup."""
    return graphviz.escape(printable(shortened(text, _MAX_LETTERS)).replace("&", "&amp;"))
