"""Tracked graphs drawn on a video's frames, in the style of the pictures.

matplotlib is too slow for every frame, so it renders each label once and OpenCV draws the rest.
"""

from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import cv2
import numpy as np
from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.figure import Figure
from matplotlib.text import Text
from PIL import Image, ImageColor

from ..graph import SceneGraph
from ..graph.tracks import track_column
from ..terminal import printable
from .fonts import text_style
from .layout import LabelLayout, centre, curve_between
from .names import best_first, colours, empty_message, instance_names, shortened, triplet_cells
from .style import (
    BACKGROUND,
    FONT_SIZE,
    LABEL_HEIGHT,
    LABEL_PADDING,
    MARGIN,
    MAX_ARROWS,
    MAX_DETECTIONS,
    MAX_LETTERS,
    NOTE_COLOUR,
    PANEL_WIDTH,
    ROW_HEIGHT,
    SHORT_SIDE,
    TEXT_COLOUR,
    drawn_size,
)

_ARROW_POINTS, _HEAD_LENGTH = 8, 13
_ALONG = np.r_[np.linspace(0, 1, _ARROW_POINTS), 1, 1, 1]
# How much each point of an arrow moves with its subject's, predicate's and object's label.
_ARROW_WEIGHTS = np.transpose([np.interp(_ALONG, [0, 0.5, 1], row) for row in np.eye(3)])
_rgb = lru_cache(ImageColor.getrgb)


@dataclass
class Keyframe:
    """What one graph puts on a frame. Each shape has a key that lasts as long as its tracks.

    Attributes:
        boxes: the corners (4,) and the colour.
        arrows: by (subject, predicate, object), the points (P, 2) of shaft and head, and a colour.
        labels: the rectangle (4,) and its pixels.
        panel: the pixels of the list of triplets.
    """

    panel: np.ndarray
    boxes: dict[Hashable, tuple[np.ndarray, str]] = field(default_factory=dict)
    arrows: dict[tuple, tuple[np.ndarray, str]] = field(default_factory=dict)
    labels: dict[Hashable, tuple[np.ndarray, np.ndarray]] = field(default_factory=dict)


class FramePainter:
    """Draws the frames of one video, in order. A label keeps its place on its box while it can.

    Attributes:
        photo_size, size: the (width, height) of the scaled frame, and of all that is drawn. They
            are even, as video codecs need.
    """

    def __init__(self, frame_size: tuple[int, int]) -> None:
        width, height = (side + side % 2 for side in drawn_size(frame_size))
        self.photo_size = width, height
        self._area = max(width, SHORT_SIDE), max(height, SHORT_SIDE)
        self.size = self._area[0] + PANEL_WIDTH, self._area[1]
        self._blank = np.asarray(Image.new("RGB", self.size, BACKGROUND))
        self._offsets: dict[Hashable, np.ndarray] = {}  # of the last labels, from their anchors

    def picture(self, photo: Image.Image, graph: SceneGraph) -> Image.Image:
        """The graph on its own frame."""
        reduced = photo.reduce(max(photo.width // self.photo_size[0], 1))  # against aliasing
        pixels = cv2.resize(np.asarray(reduced), self.photo_size)
        return Image.fromarray(self.paint(pixels, self.lay_out(graph)))

    def lay_out(self, graph: SceneGraph) -> Keyframe:
        """Place the next graph's shapes."""
        graph = best_first(graph.resized(*self.photo_size))
        names, strokes = instance_names(graph), colours(graph)
        keys = [object() if key is None else key for key in track_column(graph)]
        boxes = graph.boxes.clip(1, np.tile(self.photo_size, 2) - 1)
        rows = list(dict.fromkeys([*graph.pairs.ravel().tolist(), *range(len(keys))]))
        keyframe = Keyframe(self._panel(graph, names, strokes))
        layout, earlier, self._offsets = LabelLayout(*self._area), self._offsets, {}
        layout.keep_visible(boxes[rows[:MAX_DETECTIONS]])

        def add_label(key: Hashable, label: np.ndarray, anchor: np.ndarray, box: Any = None) -> Any:
            size = np.array(label.shape[1::-1], float)
            place = layout.at(size, anchor + earlier[key]) if key in earlier else None
            if place is None and box is not None:
                place = layout.on_box(size, box, room=6 * LABEL_HEIGHT)
            if place is None:
                place = layout.near(size, anchor, reach=4 * LABEL_HEIGHT)
            if place is not None:
                keyframe.labels[key] = place, label
                self._offsets[key] = centre(place) - anchor
            return place

        places = {}
        for row in sorted(rows[:MAX_DETECTIONS], key=lambda row: keys[row] not in earlier):
            keyframe.boxes[keys[row]] = boxes[row], strokes[row]
            label, box = _label(names[row], "black", strokes[row]), boxes[row]
            if keys[row] in earlier:  # a box that shrinks takes its label along
                reach = (box[2:] - box[:2] + label.shape[1::-1]) / 2
                earlier[keys[row]] = earlier[keys[row]].clip(-reach, reach)
            places[row] = add_label(keys[row], label, centre(box), box)
        for (subject, object_), predicate in zip(
            graph.pairs[:MAX_ARROWS].tolist(), graph.predicates, strict=False
        ):
            start, end = places.get(subject), places.get(object_)
            if start is not None and end is not None and subject != object_:
                key = keys[subject], predicate, keys[object_]
                label = _label(predicate, TEXT_COLOUR, BACKGROUND, strokes[subject])
                middle = add_label(key, label, (centre(start) + centre(end)) / 2)
                if middle is not None and (arrow := _arrow(start, middle, end)) is not None:
                    keyframe.arrows[key] = arrow, strokes[subject]
        return keyframe

    def paint(
        self,
        pixels: np.ndarray,
        keyframe: Keyframe | None,
        towards: Keyframe | None = None,
        share: float = 0,
    ) -> np.ndarray:
        """An RGB frame of `photo_size` with a keyframe's shapes, part of the way to another's."""
        canvas = self._blank.copy()
        canvas[: len(pixels), : pixels.shape[1]] = pixels
        if keyframe is None:
            return canvas
        towards = towards or keyframe
        for key, (box, stroke) in keyframe.boxes.items():
            box = box + share * (towards.boxes.get(key, [box])[0] - box)
            left, top, right, bottom = map(round, box.tolist())
            cv2.rectangle(canvas, (left, top), (right, bottom), _rgb(stroke), 2)
        shifts = {
            key: share * (towards.labels.get(key, [place])[0] - place)[:2]
            for key, (place, _) in keyframe.labels.items()
        }
        for key, (points, stroke) in keyframe.arrows.items():
            label_shifts = [shifts[key[0]], shifts[key], shifts[key[2]]]
            points = (points + _ARROW_WEIGHTS @ label_shifts).round().astype("i4")
            cv2.polylines(canvas, [points[:-3]], False, _rgb(BACKGROUND), 4)
            cv2.polylines(canvas, [points[:-3]], False, _rgb(stroke), 2, cv2.LINE_AA)
            cv2.fillConvexPoly(canvas, points[-3:], _rgb(stroke), cv2.LINE_AA)
        for key, (place, label) in keyframe.labels.items():
            _paste(canvas, label, *map(round, (place[:2] + shifts[key]).tolist()))
        canvas[:, self._area[0] :] = keyframe.panel
        return canvas

    def _panel(self, graph: SceneGraph, names: list[str], strokes: list[str]) -> np.ndarray:
        panel = self._blank[:, self._area[0] :].copy()
        room, count = (len(panel) - 2 * MARGIN) // ROW_HEIGHT, len(graph.predicates)
        listed = count if count <= room else room - 1
        lines = []
        # By name: in order of score, the rows would keep changing places.
        for row in sorted(range(listed), key=lambda row: [names[end] for end in graph.pairs[row]]):
            triplet = triplet_cells(graph, row, names, strokes)
            lines.append([(text, colour, fill or BACKGROUND) for text, colour, fill in triplet])
        if listed < count or not count:
            note = f"and {count - listed:,} more" if count else empty_message(graph)
            lines.append([(note, NOTE_COLOUR, BACKGROUND)])
        for number, cells in enumerate(lines):
            for letters in range(MAX_LETTERS, 2, -2):
                labels = [_label(shortened(text, letters), *look) for text, *look in cells]
                if sum(label.shape[1] + 2 for label in labels) <= PANEL_WIDTH - MARGIN:
                    break
            left = MARGIN // 2
            for label in labels:
                _paste(panel, label, left, MARGIN + number * ROW_HEIGHT)
                left += label.shape[1] + 2
        return panel


@lru_cache(maxsize=1024)
def _label(words: str, text_colour: str, fill: str, edge: str | None = None) -> np.ndarray:
    """The (H, W, 3) pixels of a label."""
    words = printable(shortened(words, MAX_LETTERS))
    text = Text(text=words, ha="center", va="center", **text_style(words, FONT_SIZE, text_colour))
    text.set_figure(_figure())
    extent = text.get_window_extent(RendererAgg(1, 1, 72))
    width, height = round(extent.width) + 2 * LABEL_PADDING, max(round(extent.height), LABEL_HEIGHT)
    text.set_position((width / 2, height / 2))
    text.draw(renderer := RendererAgg(width, height, 72))
    letters = Image.fromarray(np.asarray(renderer.buffer_rgba()))
    label = Image.new("RGB", letters.size, edge or fill)
    label.paste(fill, (1, 1, width - 1, height - 1))
    label.paste(letters, mask=letters)
    return np.asarray(label)


@lru_cache
def _figure() -> Figure:
    return Figure(dpi=72)  # at which a point is a pixel


def _arrow(start: np.ndarray, middle: np.ndarray, end: np.ndarray) -> np.ndarray | None:
    """The points of an arrow's shaft through three labels, and the three of its head."""
    points = curve_between(start, middle, end)
    shaft = points[np.linalg.norm(points - points[-1:], axis=1) >= _HEAD_LENGTH]
    if not len(shaft):
        return None
    across = (points[-1] - shaft[-1])[::-1] * [0.5, -0.5]
    bends = shaft[np.linspace(0, len(shaft) - 1, _ARROW_POINTS).astype(int)]
    return np.vstack([bends, points[-1], shaft[-1] + across, shaft[-1] - across])


def _paste(canvas: np.ndarray, label: np.ndarray, left: int, top: int) -> None:
    area = canvas[top : top + label.shape[0], left : left + label.shape[1]]
    area[:] = label[: area.shape[0], : area.shape[1]]
