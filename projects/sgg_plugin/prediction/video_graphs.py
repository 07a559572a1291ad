"""From the rankings of a video's frames to its short graphs: track, smooth, select."""

from collections import Counter, deque
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import count
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypeVar

import numpy as np

from ..errors import SggError
from ..graph import SceneGraph
from ..graph.tracks import TRACK_ID, TRACK_NUMBER
from ..visualization.names import best_first
from .camera import Camera
from .frames import Frame
from .smoothing import Sample, SmoothGraph, smooth
from .tracking import ShotTracker

if TYPE_CHECKING:
    from ..modeling import TripletSelector

Value = TypeVar("Value")

# How far each step looks, in seconds and at most in frames, whose photos wait in memory.
_SMOOTHING_RADIUS = 0.75, 8
_SELECTION_RADIUS = 4, 12
_KEEP = 0.7  # the share of its limit that a score needs just before and after it has met that


class _Step(NamedTuple, Generic[Value]):
    """A frame with what is known of it so far. `shot` counts the cuts up to it."""

    frame: Frame
    shot: int
    seconds: float
    value: Value


class VideoGraphs:
    """Makes the short graphs of one video.

    A score near one of the selector's limits would flicker. So what meets a limit is shown from
    when its score rises to a share of that limit until it falls below that share.

    Args:
        min_score: the user's limit on triplets, below which none is shown.
    """

    def __init__(self, selector: "TripletSelector", min_score: float | None = None) -> None:
        # A frame without a good triplet gets no best guess, which would become a span.
        self._selector = selector.with_limits(selector.top_k, selector.min_score)
        self._lowest_relation = min_score or _KEEP * selector.min_score
        self._lowest_object = _KEEP * selector.min_object_score
        self._shown: set[Hashable] = set()
        self._ids, self._numbers = count(1), Counter[str]()

    def __call__(self, frames: Iterable[Frame]) -> Iterator[tuple[Frame, SceneGraph]]:
        """Each frame with its graph, once the frames just after it are known."""
        smoothed = (
            step._replace(
                value=smooth(
                    step.value, [*before, step.value, *after], step.frame.annotation is not None
                )
            )
            for before, step, after in _windows(self._track(frames), *_SMOOTHING_RADIUS)
        )
        for _, step, after in _windows(smoothed, *_SELECTION_RADIUS):
            yield step.frame, self._select(step.value, after, step.frame.annotation)

    def _track(self, frames: Iterable[Frame]) -> Iterator[_Step[Any]]:
        camera, shot = Camera(), 0
        for frame in frames:
            assert frame.photo and frame.seconds is not None
            ranking: Any = frame.ranking
            ranking = ranking.select_relations(ranking.relation_scores >= self._lowest_relation)
            if frame.annotation is None:
                ranking = ranking.select_objects(ranking.object_scores >= self._lowest_object)
            if frame.source.rankings and not frame.is_stored:
                frame.source.rankings.save(ranking)
            if (motion := camera.motion(frame.photo)) is None:
                tracker, shot = ShotTracker(), shot + 1
            sample = Sample(
                ranking, frame.seconds, tracker.follow(ranking, motion, frame.annotation)
            )
            yield _Step(frame, shot, frame.seconds, sample)

    def _select(
        self, smoothed: SmoothGraph, following: list[SmoothGraph], annotation: SceneGraph | None
    ) -> SceneGraph:
        graph, tracks, triplets = smoothed
        favoured = replace(
            graph,
            object_scores=self._favoured(
                [(step.tracks, step.graph.object_scores) for step in (smoothed, *following)],
                self._selector.min_object_score,
            ),
            relation_scores=self._favoured(
                [(step.triplets, step.graph.relation_scores) for step in (smoothed, *following)],
                self._selector.min_score,
            ),
            object_fields={"row": range(len(tracks))},
            relation_fields={"row": range(len(triplets))},
        )
        if annotation is None:  # or a best guess could bring in a doubtful object
            favoured = self._selector.confident_objects(favoured, None)
        chosen = self._selector(best_first(favoured), annotation)
        # For a photo the ranker sees to these limits, but smoothing has joined several rankings.
        _, firsts = np.unique(chosen.pairs, axis=0, return_index=True)
        chosen = chosen.select_relations(np.sort(firsts)[: self._selector.top_k])
        object_rows, relation_rows = chosen.object_fields["row"], chosen.relation_fields["row"]
        tracks = [tracks[row] for row in object_rows]
        self._shown = {*tracks, *(triplets[row] for row in relation_rows)}
        for track, label in zip(tracks, chosen.labels, strict=True):
            # A user's box has no name until the model is sure of one.
            if track.track_id is None or (label and not track.fixed_label):
                # By now the frames that follow have voted too.
                track.fixed_label = label = label and track.label
                self._numbers[label] += 1
                track.number = self._numbers[label]
                track.track_id = track.track_id or next(self._ids)
        graph = best_first(graph.select_relations(relation_rows).select_objects(object_rows))
        graph.labels = [track.fixed_label or "" for track in tracks]
        graph.object_fields[TRACK_ID] = [track.track_id for track in tracks]
        graph.object_fields[TRACK_NUMBER] = [track.number for track in tracks]
        return graph

    def _favoured(self, frames: list[tuple[Sequence[Hashable], Any]], limit: float) -> np.ndarray:
        """The first frame's scores for the selector, from each frame's keys and their scores.

        What the last frame showed also wins a close contest, for a pair or for the last place.
        """
        now, *later = (dict(zip(keys, scores.tolist(), strict=True)) for keys, scores in frames)
        unbroken, rising = set(now), set[Hashable]()
        for scores in later:
            unbroken &= scores.keys()
            rising.update(key for key in unbroken if scores[key] >= limit)
        return np.array(
            [
                max(score / _KEEP if key in self._shown else score, limit * (key in rising))
                for key, score in now.items()
            ]
        )


def _windows(
    steps: Iterable[_Step[Value]], seconds: float, most: int
) -> Iterator[tuple[list[Value], _Step[Value], list[Value]]]:
    """Each step between the values of those near it in its shot, `most` on either side at most.

    An error, such as a damaged video's, comes after all the steps that precede it.
    """
    waiting: deque[_Step[Value]] = deque()
    past: deque[_Step[Value]] = deque(maxlen=most)

    def is_near(first: _Step[Value], second: _Step[Value]) -> bool:
        return first.shot == second.shot and abs(first.seconds - second.seconds) <= seconds

    def release() -> tuple[list[Value], _Step[Value], list[Value]]:
        step = waiting.popleft()
        before, after = ([x.value for x in side if is_near(step, x)] for side in (past, waiting))
        past.append(step._replace(frame=Frame(step.frame.source)))  # frees the photo
        return before, step, after

    try:
        for latest in steps:
            waiting.append(latest)
            while len(waiting) > most or not is_near(waiting[0], latest):
                yield release()
    except SggError:
        yield from (release() for _ in range(len(waiting)))
        raise
    yield from (release() for _ in range(len(waiting)))
