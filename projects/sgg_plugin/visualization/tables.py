"""Graphs as pandas tables."""

from collections import defaultdict
from typing import TYPE_CHECKING, Any

import numpy as np

from ..errors import SggError
from ..formats.reading import Graphs, iterate_graphs
from ..graph import SceneGraph
from ..graph.scene_graph import Column
from ..graph.tracks import TRACK_ID

if TYPE_CHECKING:
    import pandas

_IMAGE_TYPES = {"image": "str", "frame": "Int64", "frame_seconds": "float64"}
_OBJECT_TYPES = {
    **_IMAGE_TYPES,
    "object_index": "int64",
    "label": "str",
    **dict.fromkeys(("score", "x1", "y1", "x2", "y2"), "float64"),
}
_RELATION_TYPES = {
    **_IMAGE_TYPES,
    **dict.fromkeys(("subject", "predicate", "object"), "str"),
    **dict.fromkeys(("score", "subject_score", "object_score"), "float64"),
    **dict.fromkeys(("subject_index", "object_index"), "int64"),
}


def to_pandas(graphs: Graphs, **read_options: Any) -> tuple["pandas.DataFrame", "pandas.DataFrame"]:
    """A table of objects and a table of relations. Further fields become further columns.

    Args:
        graphs: a folder of results, a file in any format, or one or more `SceneGraph`s.
        read_options: as for `read_annotations`.
    """
    try:
        import pandas
    except ImportError as error:
        raise SggError("tables need pandas: pip install pandas") from error

    objects, relations = _Columns(_OBJECT_TYPES), _Columns(_RELATION_TYPES)
    for graph in iterate_graphs(graphs, **read_options):
        scores = _scores(graph.object_scores, len(graph.labels))
        indices = range(len(scores))
        objects.add(graph, [indices, graph.labels, scores, *graph.boxes.T], graph.object_fields)
        subject_rows, object_rows = graph.pairs.T
        columns = [
            [graph.labels[row] for row in subject_rows.tolist()],
            graph.predicates,
            [graph.labels[row] for row in object_rows.tolist()],
            _scores(graph.relation_scores, len(graph.predicates)),
            *(scores[subject_rows], scores[object_rows], subject_rows, object_rows),
        ]
        fields = dict(graph.relation_fields)
        if (ids := graph.object_fields.get(TRACK_ID)) is not None:
            for end, rows in (("subject", subject_rows), ("object", object_rows)):
                fields[f"{end}_{TRACK_ID}"] = [ids[row] for row in rows.tolist()]
        relations.add(graph, columns, fields)
    return objects.to_frame(pandas), relations.to_frame(pandas)


class _Columns:
    """A growing table. A further field that has a fixed column's name gets the prefix "field_"."""

    def __init__(self, types: dict[str, str]) -> None:
        self._types = types
        self._values: dict[str, list] = {name: [] for name in types}
        self._fields: dict[str, dict[int, Any]] = defaultdict(dict)

    def add(self, graph: SceneGraph, columns: list[Any], fields: dict[str, Column]) -> None:
        start, count = len(self._values["image"]), len(columns[0])
        image = [[value] * count for value in (graph.file_name, graph.frame, graph.frame_seconds)]
        for values, column in zip(self._values.values(), image + columns, strict=True):
            values += column.tolist() if isinstance(column, np.ndarray) else column
        for name, column in fields.items():
            title = f"field_{name}" if name in self._types else name
            self._fields[title].update(enumerate(column, start))

    def to_frame(self, pandas: Any) -> "pandas.DataFrame":
        rows = range(len(self._values["image"]))
        columns = {
            name: pandas.Series(self._values[name], dtype=kind)
            for name, kind in self._types.items()
        }
        for name, values in self._fields.items():
            columns[name] = pandas.Series(list(map(values.get, rows)))
        return pandas.DataFrame(columns)


def _scores(scores: np.ndarray | None, count: int) -> np.ndarray:
    return np.full(count, np.nan) if scores is None else scores
