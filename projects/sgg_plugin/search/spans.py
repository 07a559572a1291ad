"""When each relation of a tracked video holds."""

import csv
from collections.abc import Iterable
from dataclasses import astuple, dataclass, fields
from pathlib import Path
from typing import Any

from ..formats.reading import Graphs, iterate_graphs
from ..formats.writing import guarded
from ..graph.tracks import TrackId, track_column
from ..terminal import printable
from ..visualization.names import instance_names
from .matches import Match, collect_matches
from .query import Query


@dataclass(frozen=True, slots=True)
class Span:
    """A relation between two tracks, from the first to the last of an unbroken run of graphs.

    Attributes:
        subject, object: their names, such as "person 1".
        score: that of its best frame.
    """

    file_name: str
    subject: str
    predicate: str
    object: str
    start_seconds: float
    end_seconds: float
    score: float
    start_frame: int
    end_frame: int
    subject_track_id: TrackId
    object_track_id: TrackId

    def __str__(self) -> str:
        times = f"{self.start_seconds:.1f} to {self.end_seconds:.1f} s"
        return f"{self.subject} {printable(self.predicate)} {self.object}, {times}"


def relation_spans(results: Graphs, **read_options: Any) -> list[Span]:
    """The spans that `find` gives for any relation between tracks, by video and in order of time.

    Args:
        results: a folder of results, a file in any format, or `SceneGraph`s.
        read_options: as for `read_annotations`.
    """
    frames = (graph for graph in iterate_graphs(results, **read_options) if graph.frame is not None)
    spans = filter(None, map(_span, collect_matches(frames, Query("* *"))))
    return sorted(spans, key=lambda x: (x.file_name, x.start_frame, x.end_frame, -x.score, str(x)))


def write_spans(spans: Iterable[Span], path: Path) -> None:
    """Write a table with a row for each span."""
    # Without the byte order mark, Excel garbles names that are not ASCII.
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(column.name for column in fields(Span))
        for span in spans:
            writer.writerow(guarded(x) if isinstance(x, str) else x for x in astuple(span))


def _span(match: Match) -> Span | None:
    graph, [row] = match.graph, match.relations
    (subject, object_), names, ids = graph.pairs[row], instance_names(graph), track_column(graph)
    subject_id, object_id = ids[subject], ids[object_]
    if subject_id is None or object_id is None or not (match.seconds and match.frames):
        return None
    triplet = names[subject], graph.predicates[row], names[object_]
    return Span(
        match.file_name, *triplet, *match.seconds, match.score, *match.frames, subject_id, object_id
    )
