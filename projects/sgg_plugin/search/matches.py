"""Searching many graphs: photos one by one, and the frames of a video as spans."""

import logging
import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from difflib import get_close_matches
from typing import Any

from ..errors import SggError
from ..formats.reading import Graphs, iterate_graphs, paused_garbage_collection
from ..graph import SceneGraph
from ..graph.tracks import TrackId, track_column
from ..terminal import printable
from ..visualization.names import instance_names
from .query import Condition, Evidence, Query, label_key, predicate_key

_Fit = tuple[Evidence, SceneGraph]
_logger = logging.getLogger(__name__)


@dataclass(slots=True)
class Match:
    """A photo, or a span of a video, that fits a query.

    Attributes:
        score: the lowest score among `objects` and `relations`; 1 if there is none.
        graph: the photo's, or that of the span's best frame.
        objects, relations: the rows of `graph` that answer the query.
        frames: the span's first and last frame, or None for a photo.
        seconds: their times, if the results have them.
    """

    file_name: str
    score: float
    graph: SceneGraph = field(repr=False)
    objects: tuple[int, ...]
    relations: tuple[int, ...]
    frames: tuple[int, int] | None = None
    seconds: tuple[float, float] | None = None

    @property
    def text(self) -> str:
        """What matched, such as "person 1 - riding - horse"."""
        names, parts = instance_names(self.graph), []
        for row in self.relations:
            subject, object_ = self.graph.pairs[row].tolist()
            predicate = printable(self.graph.predicates[row])
            parts.append(f"{names[subject]} - {predicate} - {names[object_]}")
        return "; ".join(dict.fromkeys([names[row] for row in self.objects] + parts))

    def __str__(self) -> str:
        span = ""
        if self.seconds:
            span = ", {:.2f} to {:.2f} s".format(*self.seconds)
        elif self.frames:
            span = ", frames {} to {}".format(*self.frames)
        return f"{self.score:.2f}  {printable(self.file_name)}{span}  {self.text}".rstrip()


def find(
    results: Graphs, query: str, *, min_score: float = 0, max_gap: int = 0, **read_options: Any
) -> list[Match]:
    """The photos and spans of videos that fit a query, best first.

    In a tracked video, each object or relation that fits the query's first words has its own spans.
    Words that no graph has are named in a logged warning.

    Args:
        results: a folder of results, a file in any format, or `SceneGraph`s.
        query: such as "person riding *" or "person not wearing helmet".
        min_score: objects and relations below it count as absent.
        max_gap: how many graphs in a row may fail to match within one span.
        read_options: as for `read_annotations`.
    """
    if not 0 <= min_score <= 1:
        raise SggError(f"the lowest score must be from 0 to 1, not {min_score}")
    if max_gap < 0:
        raise SggError(f"the gap within a span must be at least 0, not {max_gap}")
    parsed = Query(query)
    labels: set[str] = set()
    predicates: set[str] = set()

    def graphs() -> Iterator[SceneGraph]:
        for graph in iterate_graphs(results, **read_options):
            labels.update(graph.labels)
            predicates.update(graph.predicates)
            yield graph

    matches = collect_matches(graphs(), parsed, min_score, max_gap)
    keys = set(map(label_key, labels)), set(map(predicate_key, predicates))
    for condition in parsed.conditions:
        if not condition.is_possible(*keys):
            _logger.warning(_hint(condition, labels | predicates))
    return sorted(matches, key=lambda match: (-match.score, match.file_name))


def collect_matches(
    graphs: Iterable[SceneGraph], query: Query, min_score: float = 0, max_gap: int = 0
) -> list[Match]:
    """The best match of each photo, and the spans of each video's tracks, in no order."""
    matches: list[Match] = []
    frames: dict[str, set[int]] = defaultdict(set)
    fits: dict[tuple[str, Hashable], dict[int, _Fit]] = defaultdict(dict)
    with paused_garbage_collection():
        for graph in graphs:
            answers = query.answers(graph, min_score or float("-inf"))
            if graph.frame is not None:
                frames[graph.file_name].add(graph.frame)
                ids = track_column(graph) if answers else []
                for first, evidence in answers:
                    by_frame = fits[graph.file_name, _track_key(graph, ids, first)]
                    if (
                        graph.frame not in by_frame
                        or evidence.score > by_frame[graph.frame][0].score
                    ):
                        by_frame[graph.frame] = evidence, graph
            elif answers:
                best = max((answer.evidence for answer in answers), key=lambda part: part.score)
                matches.append(Match(graph.file_name, best.score, graph, *best[1:]))
        positions = {
            name: {frame: position for position, frame in enumerate(sorted(numbers))}
            for name, numbers in frames.items()
        }
        for (name, _), by_frame in fits.items():
            matches += _spans(by_frame, positions[name], max_gap)
    return matches


def _track_key(graph: SceneGraph, ids: list[TrackId | None], first: Evidence) -> Hashable:
    """What must stay the same within a span. Untracked objects cannot be told apart."""
    if not first.relations:
        return ids[first.objects[0]] if first.objects else None
    subject, object_ = graph.pairs[row := first.relations[0]].tolist()
    key = ids[subject], graph.predicates[row], ids[object_]
    return None if None in key else key


def _spans(fits: dict[int, _Fit], positions: dict[int, int], max_gap: int) -> Iterator[Match]:
    """Join the fits, by frame, into runs among the `positions` of the frames that have a graph."""
    runs: list[list[int]] = []
    for frame in sorted(fits):
        if not runs or positions[frame] - positions[runs[-1][-1]] > max_gap + 1:
            runs.append([])
        runs[-1].append(frame)
    for run in runs:
        start, end = (fits[frame][1].frame_seconds for frame in (run[0], run[-1]))
        seconds = None if start is None or end is None else (start, end)
        best, graph = max((fits[frame] for frame in run), key=lambda fit: fit[0].score)
        yield Match(graph.file_name, best.score, graph, *best[1:], (run[0], run[-1]), seconds)


def _hint(condition: Condition, names: set[str]) -> str:
    """Why no graph can have the condition's words. Under a negation, a typo would match all."""
    text = " ".join(condition.words)
    known_words = {predicate_key(word) for name in names for word in label_key(name).split()}
    words = re.findall(r'[^\s"|*_]+', text)
    unknown = [word for word in words if predicate_key(word) not in known_words]
    spellings = sorted({label_key(name) for name in names})
    close = [name for word in unknown or words for name in get_close_matches(word, spellings)]
    if unknown:
        hint = f"No graph has the word {', '.join(map(repr, unknown))}"
    elif "|" in text:
        hint = f'No graph fits {text!r}: beside |, a name of several words needs "double quotes"'
    else:
        hint = f"The graphs' names do not make {text!r}: the order is subject, predicate, object"
    if condition.is_negated:
        hint += f", so negating {text!r} rules nothing out"
    if close:
        return f"{hint}. Similar names: {', '.join(dict.fromkeys(close))}"
    return f"{hint}. A search knows only the results' own names, which are English by default"
