"""Checking recorded image sizes against the photos.

When the two differ, either the record is wrong and the boxes are in the photo's pixels, or the
photo was resized or turned after annotation and the boxes are in the record's. Where the boxes
lie tells which. An image that cannot be settled is unusable, as wrong boxes would mislead a model.
"""

import math
from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from ..errors import InputError
from ..graph import SceneGraph
from .annotations import Annotations, Problem
from .box_orders import overshoots
from .box_units import mostly_far_outside, with_size, wrong_units
from .photos import Header, read_header

_Frame = Literal["photo", "record"]
_DECISIVE_ODDS = 50
_SCALED = "the boxes are scaled to the photo"
_UNUSABLE = "no model is given the image, so in a test it scores 0"


def repair_sizes(annotations: Annotations) -> Annotations:
    """A copy whose sizes and boxes agree with the upright photos, with what was done logged.

    It reads each photo's header. Images whose photos are missing stay as they are, and so do
    those that are truncated or cannot be settled, which `unusable` then names.

    Raises:
        InputError: if the file's boxes are not in the pixels of its photos.
    """
    repaired, problems = check_sizes(annotations)
    annotations.accept(problems)
    return replace(repaired, problems=annotations.problems + problems)


def check_sizes(annotations: Annotations) -> tuple[Annotations, list[Problem]]:
    """The repaired annotations, and a problem for each image that is changed or unusable."""
    headers, unusable, problems = {}, set(), []
    for position, graph in enumerate(annotations.graphs):
        if (photo := annotations.image_path(graph)) is None or graph.frame is not None:
            continue
        try:
            headers[position] = read_header(photo, must_be_complete=True)
        except InputError as error:
            unusable.add(graph.file_name)
            problems.append(_problem("unreadable-photo", graph, f"{error}; {_UNUSABLE}"))
    fitted, mismatches = fit_to_headers(replace(annotations, unusable=unusable), headers)
    problems += mismatches + (refusals := wrong_units(fitted, sizes_are_checked=True))
    for position, header in headers.items() if not (refusals or fitted.box_units) else ():
        graph = fitted.graphs[position]
        if graph.file_name not in fitted.unusable and mostly_far_outside(graph, header.size):
            fitted.unusable.add(graph.file_name)
            message = "most of its boxes end far outside the photo, which is {} x {}; {}"
            problems.append(_problem("wrong-size", graph, message.format(*header.size, _UNUSABLE)))
    return fitted, problems


def fit_to_headers(
    annotations: Annotations, headers: dict[int, Header]
) -> tuple[Annotations, list[Problem]]:
    """As `check_sizes`, but given the photos' headers by their graphs' positions."""
    graphs, unusable, problems = list(annotations.graphs), set(annotations.unusable), []
    groups: dict[str, dict[int, _Mismatch]] = defaultdict(dict)
    for position, header in headers.items():
        graph = graphs[position]
        if not (graph.width and graph.height):
            graphs[position] = with_size(graph, header.size)
        elif header.size != (graph.width, graph.height):
            mismatch = _Mismatch(graph, (graph.width, graph.height), header)
            groups[mismatch.kind][position] = mismatch
    for group in groups.values():
        likely_frame = _likely_frame(list(group.values()))
        is_systematic = len(group) > max(1, len(headers) / 2)
        for position, mismatch in group.items():
            repaired, outcome = mismatch.repair(likely_frame, is_systematic, annotations)
            if repaired is None:
                unusable.add(mismatch.graph.file_name)
            else:
                graphs[position] = repaired
            problems.append(_problem("wrong-size", mismatch.graph, f"{mismatch}; {outcome}"))
    return replace(annotations, graphs=graphs, unusable=unusable), problems


def nearly_same_size(size: tuple[int, int], other: tuple[int, int]) -> bool:
    """Whether two sizes differ by no more than rounding does."""
    return max(abs(size[0] - other[0]), abs(size[1] - other[1])) <= 2


@dataclass
class _Mismatch:
    graph: SceneGraph
    recorded: tuple[int, int]
    header: Header

    def __str__(self) -> str:
        sizes = (*self.recorded, *self.header.size)
        return "the recorded size is {} x {}, but the photo's is {} x {}".format(*sizes)

    @cached_property
    def kind(self) -> str:
        """How the sizes differ. Mismatches of one kind in a file are taken to have one cause."""
        (width, height), (true_width, true_height) = self.recorded, self.header.size
        if self.recorded == self.header.stored_size:
            return "turned"
        if nearly_same_size(self.recorded, self.header.size):
            return "rounded"
        if (height, width) == self.header.size:
            return "swapped"
        if abs(width * true_height - height * true_width) <= max(*self.recorded, *self.header.size):
            return "enlarged" if true_width > width else "shrunk"
        return "reshaped"

    @cached_property
    def boxes(self) -> np.ndarray:
        return np.concatenate([self.graph.boxes, self.graph.caption_boxes])

    @cached_property
    def fits(self) -> list[_Frame]:
        """The frames that hold the most boxes."""
        in_photo = overshoots(self.boxes, self.header.size).sum()
        in_record = overshoots(self.boxes, self.recorded).sum()
        if in_photo == in_record:
            return ["photo", "record"]
        return ["photo" if in_photo < in_record else "record"]

    @property
    def log_odds_of_record(self) -> float:
        """The evidence for the recorded frame: boxes that stay in the smaller one belong to it."""
        ratio = math.prod(self.header.size) / math.prod(self.recorded)
        return len(self.boxes) * math.log(ratio)

    def repair(
        self, likely_frame: _Frame | None, is_systematic: bool, annotations: Annotations
    ) -> tuple[SceneGraph | None, str]:
        """The repaired graph, or None, and what was done."""
        frame = self.fits[0] if len(self.fits) == 1 else likely_frame
        graph, size = self.graph, self.header.size
        were_shares = annotations.box_units in ("fractions", "percent")
        if were_shares and self.kind == "turned":
            frame = "record"
        elif were_shares or self.recorded == (1, 1):
            return graph.resized(*size), _SCALED
        if annotations.relative_boxes:
            scale = max(size) / max(self.recorded)
            return graph.transformed(lambda points: points * scale, *size), _SCALED
        if frame == "photo" or self.kind == "rounded" or not len(self.boxes):
            return replace(graph, width=size[0], height=size[1]), "the size is corrected"
        if frame == "record" and self.kind == "turned":
            return graph.transformed(self._upright, *size), "the boxes are turned as its EXIF says"
        # One photo of another shape may have been cropped; most of a set's were squeezed.
        is_resized = self.kind in ("enlarged", "shrunk") or (
            self.kind == "reshaped" and is_systematic
        )
        if frame == "record" and is_resized:
            return graph.resized(*size), _SCALED
        return None, (
            f"where the boxes lie in it cannot be told, so {_UNUSABLE}. "
            "Record the photo's size and give the boxes in its pixels"
        )

    def _upright(self, points: np.ndarray) -> np.ndarray:
        is_mirrored = [self.header.orientation in (6, 7), self.header.orientation in (7, 8)]
        return np.where(is_mirrored, self.header.size - points[..., ::-1], points[..., ::-1])


def _likely_frame(group: list[_Mismatch]) -> _Frame | None:
    """The frame of those images in the group whose own boxes fit either."""
    if settled := {mismatch.fits[0] for mismatch in group if len(mismatch.fits) == 1}:
        return settled.pop() if len(settled) == 1 else None
    log_odds = sum(mismatch.log_odds_of_record for mismatch in group)
    if abs(log_odds) > math.log(_DECISIVE_ODDS):
        return "record" if log_odds > 0 else "photo"
    return "photo" if group[0].kind in ("swapped", "reshaped") else None


def _problem(kind: str, graph: SceneGraph, message: str) -> Problem:
    return Problem(kind, f"image {graph.file_name!r}", message)
