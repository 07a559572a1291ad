"""A graph as nodes and links: Graphviz's DOT and SVG, and networkx."""

from typing import TYPE_CHECKING

import graphviz

from ..errors import SggError
from ..graph import SceneGraph
from ..terminal import printable
from .names import colour, emptiness, instance_names, shortened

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
    for row, name in enumerate(instance_names(graph)):
        diagram.node(str(row), _literal(name), fillcolor=colour(row))
    for (subject, object_), predicate in zip(graph.pairs.tolist(), graph.predicates, strict=True):
        diagram.edge(str(subject), str(object_), _literal(predicate))
    if not graph.predicates:
        diagram.attr(label=emptiness(graph))
    return diagram.source


def to_svg(graph: SceneGraph) -> str:
    """The diagram, laid out by Graphviz's `dot` program."""
    try:
        return graphviz.pipe_string("dot", "svg", to_dot(graph), encoding="utf-8", quiet=True)
    except graphviz.ExecutableNotFound as error:
        raise SggError(
            "SVG diagrams need Graphviz's `dot` on the PATH. Install it (`conda install graphviz`, "
            "`apt install graphviz` or `brew install graphviz`), or ask for DOT instead."
        ) from error
    except graphviz.CalledProcessError as error:
        raise SggError(f"Graphviz could not lay out {graph.file_name}: {error.stderr}") from error


def to_networkx(graph: SceneGraph) -> "networkx.MultiDiGraph":
    """Nodes are rows of `graph.boxes`, with a label, name and box. Edges have a predicate.

    Both have a score if the graph has scores.
    """
    import networkx  # slow to import, and nothing else here needs it

    network = networkx.MultiDiGraph(file_name=graph.file_name)
    for row, name in enumerate(instance_names(graph)):
        score = {} if graph.object_scores is None else {"score": float(graph.object_scores[row])}
        box = graph.boxes[row].tolist()
        network.add_node(row, label=graph.labels[row], name=name, box=box, **score)
    for row, (subject, object_) in enumerate(graph.pairs.tolist()):
        scores = graph.relation_scores
        score = {} if scores is None else {"score": float(scores[row])}
        network.add_edge(subject, object_, predicate=graph.predicates[row], **score)
    return network


def _literal(text: str) -> str:
    """Graphviz reads backslashes, `<...>` and `&name;` in a label as markup."""
    return graphviz.escape(printable(shortened(text, _MAX_LETTERS)).replace("&", "&amp;"))
