"""GraphML, written only: all images as one directed network, for graph tools and databases."""

from collections.abc import Iterator
from html import escape
from pathlib import Path

from ..graph import SceneGraph
from ..graph.tracks import TRACK_FIELDS, TRACK_ID, TRACK_NUMBER, track_column
from ..terminal import printable
from .annotations import Annotations
from .streams import open_bytes

HOLDS = {
    "object scores",
    "relation scores",
    "frame numbers",
    "frame times",
    "objects with another's label and box",
    *(f"{name!r} values of objects" for name in TRACK_FIELDS),
}

_CORNERS = ("x1", "y1", "x2", "y2")
# Databases keep "label" for a node's type, and some read a key's id as its name. Those that speak
# Gremlin take the types from labelV and labelE.
_NODE_KEYS = {
    "labelV": "string",
    "image": "string",
    "frame": "int",
    "frame_seconds": "double",
    "object": "int",
    "name": "string",
    **dict.fromkeys(_CORNERS, "double"),
    "object_score": "double",
}
_EDGE_KEYS = {"labelE": "string", "predicate": "string", "score": "double"}


def write(annotations: Annotations, path: Path) -> None:
    """Write an object as a node and a relation as an edge, one image at a time."""
    node_keys = dict(_NODE_KEYS)
    for name in TRACK_FIELDS:
        values = {value for graph in annotations.graphs for value in track_column(graph, name)}
        node_keys[name] = "string" if any(isinstance(value, str) for value in values) else "long"
    keys = [
        f'<key id="{name}" for="{element}" attr.name="{name}" attr.type="{kind}"/>\n'
        for element, kinds in (("node", node_keys), ("edge", _EDGE_KEYS))
        for name, kind in kinds.items()
    ]
    with open_bytes(path, "wb") as file:
        file.write(b'<?xml version="1.0" encoding="UTF-8"?>\n')
        file.write(b'<graphml xmlns="http://graphml.graphdrawing.org/xmlns">\n')
        file.write("".join(keys).encode() + b'<graph id="G" edgedefault="directed">\n')
        for number, graph in enumerate(annotations.graphs):
            file.write("".join(_elements(graph, number)).encode())
        file.write(b"</graph>\n</graphml>\n")


def _elements(graph: SceneGraph, number: int) -> Iterator[str]:
    image = _data(image=graph.file_name, frame=graph.frame, frame_seconds=graph.frame_seconds)
    track_ids, numbers = track_column(graph, TRACK_ID), track_column(graph, TRACK_NUMBER)
    for row, box in enumerate(graph.boxes.tolist()):
        score = None if graph.object_scores is None else float(graph.object_scores[row])
        corners = dict(zip(_CORNERS, box, strict=True))
        data = _data(
            labelV="Object", object=row, name=graph.labels[row], **corners, object_score=score
        )
        data += _data(track_id=track_ids[row], track_number=numbers[row])
        yield f'<node id="n{number}_{row}">{image}{data}</node>\n'
    for row, (subject, object_) in enumerate(graph.pairs.tolist()):
        score = None if graph.relation_scores is None else float(graph.relation_scores[row])
        ids = f'id="e{number}_{row}" source="n{number}_{subject}" target="n{number}_{object_}"'
        predicate = graph.predicates[row]
        yield f"<edge {ids}>{_data(labelE=predicate, predicate=predicate, score=score)}</edge>\n"


def _data(**values: object) -> str:
    return "".join(
        f'<data key="{key}">{escape(printable(str(value)), quote=False)}</data>'
        for key, value in values.items()
        if value is not None
    )
