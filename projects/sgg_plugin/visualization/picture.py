"""A graph drawn over its photo, with the list of triplets beside it."""

import numpy as np
from detectron2.utils.visualizer import VisImage, Visualizer
from matplotlib.patches import FancyBboxPatch, Polygon
from matplotlib.text import Text
from PIL import Image

from ..graph import SceneGraph
from ..terminal import printable
from .fonts import text_style
from .layout import LabelLayout, centre, curve_between
from .names import best_first, colour, emptiness, instance_names, shortened

# Sizes are in pixels of the picture, whatever the photo's.
_LONG_SIDE = (800, 1280)
_SHORT_SIDE = 240
_PANEL_WIDTH = 440
_MARGIN = 16
_FONT_SIZE = 15
_LABEL_HEIGHT = 24
_LABEL_PADDING = 6
_ROW_HEIGHT = 32
_PAPER, _INK, _FAINT_INK = "#181b21", "#ffffff", "#9aa3b2"

_MAX_ARROWS = 12  # more cannot be followed by eye
_MAX_LABELS, _MAX_DETECTIONS = 150, 24
_MAX_LETTERS = 28


class GraphVisualizer(Visualizer):
    """Draws a `SceneGraph`. No label covers another: one that finds no room is left out."""

    def __init__(self, photo: Image.Image) -> None:
        self._scale = float(np.clip(max(photo.size), *_LONG_SIDE)) / max(photo.size)
        size = [max(round(side * self._scale), 1) for side in photo.size]
        self._width, self._height = (max(side, _SHORT_SIDE) for side in size)
        self._offset = (np.array([self._width, self._height]) - size) // 2
        self._background = Image.new("RGB", (self._width + _PANEL_WIDTH, self._height), _PAPER)
        resized = photo.resize((size[0], size[1]), Image.Resampling.BICUBIC, reducing_gap=2)
        self._background.paste(resized, tuple(self._offset.tolist()))
        super().__init__(self._background)
        self._points_per_pixel = 72 / self.output.dpi
        self._default_font_size = 10 * self._points_per_pixel  # sets the width of box lines
        self.output.ax.autoscale(False)
        self._layout = LabelLayout(self._width, self._height)

    def draw_graph(self, graph: SceneGraph) -> VisImage:
        graph = best_first(graph)
        names = instance_names(graph)
        places = self._draw_objects(graph, names, _rows_to_draw(graph))
        for row, (subject, object_) in enumerate(graph.pairs[:_MAX_ARROWS].tolist()):
            if subject in places and object_ in places and subject != object_:
                start, end = places[subject], places[object_]
                self._draw_relation(graph.predicates[row], start, end, colour(subject))
        self._draw_panel(graph, names, unlabelled=len(names) - len(places))
        return self.output

    def to_image(self) -> Image.Image:
        """What `output.get_image()` shows, without matplotlib's slow resampling of the photo."""
        [photo] = self.output.ax.images
        photo.set_visible(False)
        self.output.canvas.draw()
        photo.set_visible(True)
        drawing = Image.fromarray(np.asarray(self.output.canvas.buffer_rgba()))
        picture = self._background.copy()
        picture.paste(drawing, mask=drawing)
        return picture

    def _draw_objects(
        self, graph: SceneGraph, names: list[str], rows: list[int]
    ) -> dict[int, np.ndarray]:
        """Draw these boxes, and return the place of each label. Earlier rows choose first."""
        boxes = graph.boxes * self._scale + np.tile(self._offset, 2)
        boxes = boxes.clip(1, [self._width - 1, self._height - 1] * 2)
        self._layout.keep_in_sight(boxes[rows[: 2 * _MAX_ARROWS]])
        places = {}
        for position, row in enumerate(rows):
            self.draw_box(boxes[row], alpha=0.95, edge_color=colour(row))
            if position < _MAX_LABELS:
                text, size = self._text(names[row], "black")
                place = self._layout.on_box(size, boxes[row], room=6 * _LABEL_HEIGHT)
                if place is None:
                    place = self._place_with_leader(size, centre(boxes[row]), colour(row))
                if place is not None:
                    places[row] = place
                    self._draw_label(text, place, colour(row))
        return places

    def _place_with_leader(
        self, size: np.ndarray, point: np.ndarray, tint: str
    ) -> np.ndarray | None:
        """For a box with no room beside it: a place nearby, and a dotted line to the box."""
        place = self._layout.near(size, point, reach=3 * _LABEL_HEIGHT)
        if place is not None:
            self.draw_line(*np.transpose([point, centre(place)]), tint, ":", linewidth=1.2)
        return place

    def _draw_relation(self, predicate: str, start: np.ndarray, end: np.ndarray, tint: str) -> None:
        text, size = self._text(predicate, _INK)
        halfway = (centre(start) + centre(end)) / 2
        place = self._layout.near(size, halfway, reach=5 * _LABEL_HEIGHT)
        if place is not None:
            self._draw_arrow(curve_between(start, place, end), tint)
            self._draw_label(text, place, _PAPER, edge=tint)

    def _draw_arrow(self, points: np.ndarray, tint: str) -> None:
        head_length, tip = 13, points[-1]
        shaft = points[np.linalg.norm(points - tip, axis=1) >= head_length]
        if not len(shaft):
            return
        for line_colour, width in ((_PAPER, 4.5), (tint, 2.2)):
            self.draw_line(*shaft.T, line_colour, linewidth=width * self._points_per_pixel)
        across = (tip - shaft[-1])[::-1] * [0.5, -0.5]
        corners = [tip, shaft[-1] + across, shaft[-1] - across]
        self.output.ax.add_artist(Polygon(corners, fc=tint, ec=_PAPER, lw=0.8, zorder=3))

    def _draw_panel(self, graph: SceneGraph, names: list[str], unlabelled: int) -> None:
        room = (self._height - 2 * _MARGIN) // _ROW_HEIGHT - bool(unlabelled)
        count = len(graph.predicates)
        listed = count if count <= room else room - 1
        for row in range(listed):
            self._draw_triplet(graph, names, row)
        notes = [] if count else [emptiness(graph)]
        if listed < count:
            notes.append(f"and {count - listed:,} more")
        if unlabelled:
            notes.append(f"no room for {unlabelled:,} of the objects")
        for row, note in enumerate(notes, listed):
            self._draw_row([(note, _FAINT_INK, None)], row)

    def _draw_triplet(self, graph: SceneGraph, names: list[str], row: int) -> None:
        subject, object_ = graph.pairs[row]
        cells = [
            (names[subject], "black", colour(subject)),
            (graph.predicates[row], _INK, None),
            (names[object_], "black", colour(object_)),
        ]
        if graph.relation_scores is not None:
            cells.insert(0, (f"{graph.relation_scores[row]:.2f}", _FAINT_INK, None))
        self._draw_row(cells, row)

    def _draw_row(self, cells: list[tuple[str, str, str | None]], row: int) -> None:
        """Cells of (text, its colour, its background) side by side, cut until they fit."""
        for letters in range(_MAX_LETTERS, 2, -2):
            texts = [self._text(words, ink, letters) for words, ink, _ in cells]
            if sum(size[0] + 2 for _, size in texts) <= _PANEL_WIDTH - _MARGIN:
                break
        corner = np.array([self._width + _MARGIN / 2, _MARGIN + row * _ROW_HEIGHT])
        for (text, size), (_, _, fill) in zip(texts, cells, strict=True):
            self._draw_label(text, np.concatenate([corner, corner + size]), fill)
            corner[0] += size[0] + 2

    def _text(self, words: str, ink: str, letters: int = _MAX_LETTERS) -> tuple[Text, np.ndarray]:
        """Text that is not yet drawn, and the (width, height) of a label that holds it."""
        words = printable(shortened(words, letters))
        style = text_style(words, _FONT_SIZE * self._points_per_pixel, ink)
        text = Text(text=words, ha="center", va="center", zorder=5, **style)
        text.set_figure(self.output.fig)
        extent = text.get_window_extent(self.output.canvas.get_renderer())
        size = [extent.width + 2 * _LABEL_PADDING, max(extent.height, _LABEL_HEIGHT)]
        return text, np.ceil(size)

    def _draw_label(
        self, text: Text, place: np.ndarray, fill: str | None, edge: str = "none"
    ) -> None:
        text.set_position(tuple(centre(place)))
        self.output.ax.add_artist(text)
        if fill:
            width, height = place[2:] - place[:2]
            shape = "round,pad=0,rounding_size=5"
            self.output.ax.add_artist(
                FancyBboxPatch(tuple(place[:2]), width, height, shape, fc=fill, ec=edge, zorder=4)
            )


def _rows_to_draw(graph: SceneGraph) -> list[int]:
    """Those of the best relations first. A plain ranking's many unsure boxes would hide them."""
    rows = list(dict.fromkeys([*graph.pairs.ravel().tolist(), *range(len(graph.labels))]))
    are_certain = graph.object_scores is None or (graph.object_scores == 1).all()
    return rows if are_certain else rows[:_MAX_DETECTIONS]
