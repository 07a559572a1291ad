"""Which detections of a video's frames are one object: BoT-SORT, from the `trackers` library.

The library matches by overlap alone, which suits thirty frames a second and one class. Here frames
are far apart and boxes lie inside each other, so its similarity is replaced.
"""

from collections import defaultdict
from dataclasses import dataclass, field
from itertools import count
from typing import Any

import numpy as np
from supervision import Detections
from trackers import CMC, BoTSORTTracker

from ..graph import SceneGraph
from ..graph.boxes import iou
from .video import SAMPLES_PER_SECOND

_LOST_SECONDS = 3  # how long an object may be hidden and keep its id
_MAX_STEP_SECONDS = 1  # a longer step counts as this, so that sparser frames are still matched
_REACH = 0.15  # of the frame's long side: boxes grow by this much before they are compared
_MIN_GROWN_IOU = 0.15
_MIN_RENAMED_IOU = 0.6  # for a detection that has none of the track's labels
_MIN_LABEL_SHARE = 0.25  # of the best label's votes, for another to count as the track's
_SAME_BOX_IOU = 0.85


@dataclass(eq=False)
class Track:
    """One object of a video.

    Attributes:
        votes: the sum of its detections' scores, by label.
        score: that of its latest detection.
        track_id: set for good when it first appears in a graph.
        fixed_label, number: set for good when it first appears with a name.
    """

    votes: dict[str, float] = field(default_factory=lambda: defaultdict(float))
    score: float = 0
    fixed_label: str | None = None
    track_id: int | None = None
    number: int | None = None

    @property
    def label(self) -> str:
        """Its name, or the likeliest one so far."""
        return self.fixed_label or max(self.votes, key=self.votes.__getitem__)

    def label_shares(self) -> dict[str, float]:
        """Its labels, each with its votes as a share of the best one's."""
        best = max(self.votes.values())
        shares = {label: votes / best for label, votes in self.votes.items()}
        return {label: share for label, share in shares.items() if share >= _MIN_LABEL_SHARE}


class ShotTracker(BoTSORTTracker):
    """Tracks the boxes of one shot."""

    # Or the library would register this class in place of its own "botsort".
    tracker_id = search_space = None  # type: ignore[assignment]

    def __init__(self) -> None:
        super().__init__(
            lost_track_buffer=30 * _LOST_SECONDS,  # counted at 30 frames a second
            frame_rate=SAMPLES_PER_SECOND,
            # Every box gets a track. Smoothing decides which of them are shown.
            track_activation_threshold=0,
            high_conf_det_threshold=0,
            minimum_consecutive_frames=1,
            instant_first_frame_activation=False,
            minimum_iou_threshold_first_assoc=1e-6,
            enable_cmc=False,
        )
        self._ids = count()
        self._by_id: dict[int, Track] = {}
        self._seconds = self._clock = 0.0

    def follow(
        self, graph: SceneGraph, camera_motion: np.ndarray | None, annotation: SceneGraph | None
    ) -> dict[Track, list[int]]:
        """The tracks that the next frame shows, each with its rows of the graph, best first.

        Args:
            camera_motion: (2, 3), from the last frame's pixels to this one's.
            annotation: the user's boxes, if the graph has those. Each is an object, and a label
                that the user gave it is certain.
        """
        assert graph.object_scores is not None and graph.frame_seconds is not None
        scores = graph.object_scores.clip(0.01, 1)
        if annotation is None:
            groups = _same_boxes(graph)
            self._may_be_renamed = np.ones(len(groups), bool)
        else:
            groups = [[row] for row in range(len(scores))]
            self._may_be_renamed = np.array([not label for label in annotation.labels], bool)
        best_rows = [rows[0] for rows in groups]
        self._columns_by_label = defaultdict(list)
        for column, rows in enumerate(groups):
            for row in rows:
                self._columns_by_label[graph.labels[row]].append(column)
        self._margins = _REACH * max(graph.size_or_extent()) * np.array([-1, -1, 1, 1])
        self._clock += np.clip(graph.frame_seconds - self._seconds, 1e-3, _MAX_STEP_SECONDS)
        self._seconds = graph.frame_seconds

        CMC.apply_batch(camera_motion, self.tracks)
        detections = Detections(
            graph.boxes[best_rows],
            confidence=scores[best_rows],
            data={"group": np.arange(len(groups))},
        )
        matches = self.update(detections, timestamp=self._clock)
        # The library would give an id only at a track's second detection.
        new_ids = []
        for tracklet in self.tracks:
            if tracklet.tracker_id == -1:
                tracklet.tracker_id = next(self._ids)
                new_ids.append(tracklet.tracker_id)
        ids: Any = matches.tracker_id
        ids[ids == -1] = new_ids
        alive = (tracklet.tracker_id for tracklet in self.tracks)
        self._by_id = {key: self._by_id.get(key) or Track() for key in alive}

        sightings = {}
        for group, key in sorted(zip(matches.data.get("group", ()), ids, strict=True)):
            track, rows = self._by_id[key], groups[group]
            sightings[track], track.score = rows, scores[rows[0]]
            for row in rows:
                track.votes[graph.labels[row]] += scores[row]
        return sightings

    def _get_iou_matrix(
        self, tracklets: list[Any], detections: np.ndarray, tracklet_boxes_by_id: dict[int, Any]
    ) -> np.ndarray:
        """(tracklets, detections) similarities, which are 0 where the two must not match."""
        if not (tracklets and len(detections)):
            return np.zeros((len(tracklets), len(detections)))
        tracks = [self._by_id[tracklet.tracker_id] for tracklet in tracklets]
        boxes = np.array([tracklet_boxes_by_id[id(tracklet)] for tracklet in tracklets])[:, None]
        overlaps = iou(boxes, detections)
        grown_overlaps = iou(boxes + self._margins, detections + self._margins)
        affinities = np.zeros_like(overlaps)
        for row, track in enumerate(tracks):
            for label, share in track.label_shares().items():
                columns = self._columns_by_label.get(label, [])
                affinities[row, columns] = affinities[row, columns].clip(min=share)
        is_renamed = (overlaps >= _MIN_RENAMED_IOU) & self._may_be_renamed
        similarities = np.maximum(
            affinities * (overlaps + grown_overlaps) / 2 * (grown_overlaps >= _MIN_GROWN_IOU),
            _MIN_LABEL_SHARE * overlaps * is_renamed,
        )
        # The library weighs detections by their scores. A doubtful track must yield likewise.
        return similarities * np.array([track.score for track in tracks])[:, None]


def _same_boxes(graph: SceneGraph) -> list[list[int]]:
    """The rows in groups, best first, that name one thing: a box may be a "cup" and a "jug".

    A person and the shirt that fills the same box are told apart by the relation between them.
    """
    assert graph.object_scores is not None
    is_same = iou(graph.boxes[:, None], graph.boxes) >= _SAME_BOX_IOU
    subjects, objects = graph.pairs.T
    is_same[subjects, objects] = is_same[objects, subjects] = False
    groups: dict[int, list[int]] = {}
    for row in np.argsort(-graph.object_scores, kind="stable").tolist():
        first = next((first for first in groups if is_same[first, row]), row)
        groups.setdefault(first, []).append(row)
    return list(groups.values())
