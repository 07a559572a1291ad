"""Scores that are steady over time: each is its median over the nearby frames.

A frame in which the model missed the object or relation counts as 0. The median bridges short gaps
and drops short blips, but unlike a mean it moves no start and no end.
"""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ..formats.fields import to_columns
from ..graph import SceneGraph
from .tracking import Track

Triplet = tuple[Track, str, Track]


@dataclass
class Sample:
    """A frame's ranking, with the rows of each track."""

    ranking: SceneGraph
    seconds: float
    rows: dict[Track, list[int]]

    def row(self, track: Track) -> int:
        """The detection under the track's name, if there is one: relations depend on names."""
        rows, label = self.rows[track], track.label
        return next((row for row in rows if self.ranking.labels[row] == label), rows[0])


class _Sighting(NamedTuple):
    """An object or a relation in one frame."""

    score: float
    sample: Sample
    row: int


class SmoothGraph(NamedTuple):
    """A frame's smoothed ranking, with each object's track and each relation's triplet."""

    graph: SceneGraph
    tracks: list[Track]
    triplets: list[Triplet]


def smooth(sample: Sample, window: list[Sample], given_boxes: bool) -> SmoothGraph:
    """The sample's ranking, smoothed over a window around it. Given boxes stay as they are."""
    if given_boxes:
        return _smooth_relations(sample.ranking, list(sample.rows), sample, window)
    return _smooth_relations(*_smooth_objects(sample, window), sample, window)


def _smooth_objects(sample: Sample, window: list[Sample]) -> tuple[SceneGraph, list[Track]]:
    """The frame's objects, without relations. A missed one lies between its nearest detections."""
    sightings: dict[Track, list[_Sighting]] = defaultdict(list)
    for other in window:
        for track, rows in other.rows.items():
            score = other.ranking.object_scores.item(rows[0])  # type: ignore[union-attr]
            sightings[track].append(_Sighting(score, other, other.row(track)))
    scores, boxes = {}, {}
    for track, score in _medians(sightings, len(window)).items():
        frames: Any = [sighting.sample.ranking.frame for sighting in sightings[track]]
        if frames[0] <= sample.ranking.frame <= frames[-1]:
            corners = np.transpose([other.ranking.boxes[row] for _, other, row in sightings[track]])
            boxes[track] = [np.interp(sample.ranking.frame or 0, frames, side) for side in corners]
            scores[track] = score
    tracks = sorted(scores, key=scores.__getitem__, reverse=True)
    nearest = [_nearest(sightings[track], sample) for track in tracks]
    graph = replace(
        sample.ranking.select_objects([]),
        boxes=np.reshape([boxes[track] for track in tracks], (-1, 4)).round(3),
        labels=[track.label for track in tracks],
        object_scores=np.array([scores[track] for track in tracks]),
        object_features=_features(lambda graph: graph.object_features, nearest, sample),
        object_fields=_fields(lambda graph: graph.object_fields, nearest),
    )
    return graph, tracks


def _smooth_relations(
    graph: SceneGraph, tracks: list[Track], sample: Sample, window: list[Sample]
) -> SmoothGraph:
    """The graph with the relations among its tracks."""
    rows = {track: row for row, track in enumerate(tracks)}
    sightings: dict[Triplet, list[_Sighting]] = defaultdict(list)
    for other in window:
        ranking: Any = other.ranking
        owners = {other.row(track): track for track in other.rows if track in rows}
        for row, (subject, object_) in enumerate(ranking.pairs.tolist()):
            if subject in owners and object_ in owners:
                triplet = owners[subject], ranking.predicates[row], owners[object_]
                sightings[triplet].append(_Sighting(ranking.relation_scores.item(row), other, row))
    scores = _medians(sightings, len(window))
    nearest = [_nearest(sightings[triplet], sample) for triplet in scores]
    pairs = [(rows[subject], rows[object_]) for subject, _, object_ in scores]
    graph = replace(
        graph,
        pairs=np.array(pairs, np.int64).reshape(-1, 2),
        predicates=[predicate for _, predicate, _ in scores],
        relation_scores=np.array(list(scores.values())),
        relation_features=_features(lambda graph: graph.relation_features, nearest, sample),
        relation_fields=_fields(lambda graph: graph.relation_fields, nearest),
    )
    return SmoothGraph(graph, tracks, list(scores))


def _medians(sightings: dict[Any, list[_Sighting]], frame_count: int) -> dict[Any, float]:
    """The higher median of each key's scores and its misses' zeros, where that is no miss."""
    rank = (frame_count - 1) // 2
    return {
        key: sorted((sighting.score for sighting in key_sightings), reverse=True)[rank]
        for key, key_sightings in sightings.items()
        if len(key_sightings) > rank
    }


def _nearest(sightings: list[_Sighting], sample: Sample) -> _Sighting:
    return min(sightings, key=lambda sighting: abs(sighting.sample.seconds - sample.seconds))


def _features(
    features_of: Callable[[SceneGraph], Any], sightings: list[_Sighting], sample: Sample
) -> np.ndarray | None:
    if (features := features_of(sample.ranking)) is None:
        return None
    rows = [features_of(other.ranking)[row] for _, other, row in sightings]
    return np.stack(rows) if rows else features[:0]


def _fields(fields_of: Callable[[SceneGraph], Any], sightings: list[_Sighting]) -> dict[str, Any]:
    rows = (
        {name: column[row] for name, column in fields_of(other.ranking).items()}
        for _, other, row in sightings
    )
    return to_columns(enumerate(rows), len(sightings))
