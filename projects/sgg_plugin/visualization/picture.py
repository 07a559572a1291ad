"""A graph drawn over its photo, with the list of triplets beside it."""

from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np
from detectron2.data import Metadata
from detectron2.structures import Instances
from detectron2.utils.visualizer import VisImage, Visualizer
from matplotlib.artist import Artist, setp
from matplotlib.lines import Line2D
from matplotlib.patches import FancyBboxPatch, Polygon, Rectangle
from matplotlib.text import Text
from matplotlib.transforms import Affine2D
from PIL import Image

from ..errors import SggError
from ..graph import SceneGraph
from ..structures import to_scene_graph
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

Drawable: TypeAlias = SceneGraph | dict[str, Any] | Instances

_MAX_LABELS = 150


class GraphVisualizer(Visualizer):
    """detectron2's `Visualizer`, with the same arguments, that also draws a scene graph.

    The inherited methods take the photo's pixels, both before and after `draw_graph`.

    Example:
        GraphVisualizer(rgb, metadata).draw_graph(predictor(bgr)).save("graph.png")
    """

    def draw_graph(self, graph: Drawable) -> VisImage:
        """Draw boxes, labels and arrows, and list the triplets in a panel to the right.

        No label covers another: one that finds no room is left out. The photo is resized to a
        long side of 800 to 1280 pixels, and a `scale` above 1 raises that limit.

        Args:
            graph: a `SceneGraph` in the photo's pixels, or a model's output for the photo. A
                plain detector's classes are named by the metadata's `thing_classes`.
        """
        graph = best_first(_as_graph(graph, (self.output.width, self.output.height), self.metadata))
        self._add_panel()
        names, self._colours = instance_names(graph), colours(graph)
        places = self._draw_objects(graph, names, _rows_to_draw(graph))
        for row, (subject, object_) in enumerate(graph.pairs[:MAX_ARROWS].tolist()):
            if subject in places and object_ in places and subject != object_:
                start, end = places[subject], places[object_]
                self._draw_relation(graph.predicates[row], start, end, self._colours[subject])
        self._draw_panel(graph, names, unlabelled=len(names) - len(places))
        return self.output

    def _add_panel(self) -> None:
        """Enlarge the figure around the photo's axes, which keep their coordinates."""
        output, photo = self.output, Image.fromarray(self.img)
        size = drawn_size(photo.size, output.scale)
        self._photo = photo.resize(size, Image.Resampling.BICUBIC, reducing_gap=2)
        self._width, self._height = (max(side, SHORT_SIDE) for side in size)
        self._offset = (np.array([self._width, self._height]) - size) // 2
        self._layout = LabelLayout(self._width, self._height)
        self._points_per_pixel = 72 / output.dpi

        canvas = np.array([self._width + PANEL_WIDTH, self._height])
        output.fig.set_size_inches((canvas + 0.01) / output.dpi)  # matplotlib rounds down
        output.fig.set(frameon=True, facecolor=BACKGROUND)
        corner = self._offset[0], self._height - self._offset[1] - size[1]
        output.ax.set(aspect="auto", position=np.r_[corner, size] / np.tile(canvas + 0.01, 2))
        output.ax.autoscale(False)
        if size != photo.size:
            output.ax.images[0].set_data(np.asarray(self._photo))
        to_inches = Affine2D().translate(0, -self._height).scale(1 / output.dpi, -1 / output.dpi)
        self._picture_pixels = to_inches + output.fig.dpi_scale_trans

        # Text and lines are sized in points, so they must follow the photo.
        growth = max(size) / max(photo.size) / output.scale
        output.scale *= growth
        for text in output.ax.texts:
            text.set_fontsize(text.get_fontsize() * growth)
        for shape in [*output.ax.patches, *output.ax.lines]:
            shape.set_linewidth(shape.get_linewidth() * growth)

    def to_image(self) -> Image.Image:
        """What `output.get_image()` shows, without matplotlib's slow resampling of the photo."""
        backdrop: Any = self.output.ax.images[0], self.output.fig.patch
        setp(backdrop, visible=False)
        self.output.canvas.draw()
        setp(backdrop, visible=True)
        drawing = Image.fromarray(np.asarray(self.output.canvas.buffer_rgba()))
        picture = Image.new("RGB", drawing.size, BACKGROUND)
        picture.paste(self._photo, tuple(self._offset.tolist()))
        picture.paste(drawing, mask=drawing)
        return picture

    def _add(self, artist: Artist) -> None:
        """Draw a shape or text that is placed in pixels of the whole picture."""
        artist.set(transform=self._picture_pixels, clip_on=False)
        self.output.ax.add_artist(artist)

    def _draw_objects(
        self, graph: SceneGraph, names: list[str], rows: list[int]
    ) -> dict[int, np.ndarray]:
        """Draw these boxes, and return the place of each label. Earlier rows choose first."""
        boxes = graph.boxes * self.output.scale + np.tile(self._offset, 2)
        boxes = boxes.clip(1, [self._width - 1, self._height - 1] * 2)
        self._layout.keep_visible(boxes[rows[: 2 * MAX_ARROWS]])
        places = {}
        for position, row in enumerate(rows):
            corner, sides = tuple(boxes[row, :2]), boxes[row, 2:] - boxes[row, :2]
            style = dict(
                fill=False, ec=self._colours[row], lw=2.5 * self._points_per_pixel, alpha=0.95
            )
            self._add(Rectangle(corner, *sides, **style))
            if position < _MAX_LABELS:
                text, size = self._text(names[row], "black")
                place = self._layout.on_box(size, boxes[row], room=6 * LABEL_HEIGHT)
                if place is None:
                    place = self._place_with_leader(size, centre(boxes[row]), self._colours[row])
                if place is not None:
                    places[row] = place
                    self._draw_label(text, place, self._colours[row])
        return places

    def _place_with_leader(
        self, size: np.ndarray, point: np.ndarray, stroke: str
    ) -> np.ndarray | None:
        """For a box with no room beside it: a place nearby, and a dotted line to the box."""
        place = self._layout.near(size, point, reach=3 * LABEL_HEIGHT)
        if place is not None:
            self._add(Line2D(*np.transpose([point, centre(place)]), color=stroke, ls=":", lw=1.2))
        return place

    def _draw_relation(
        self, predicate: str, start: np.ndarray, end: np.ndarray, stroke: str
    ) -> None:
        text, size = self._text(predicate, TEXT_COLOUR)
        halfway = (centre(start) + centre(end)) / 2
        place = self._layout.near(size, halfway, reach=5 * LABEL_HEIGHT)
        if place is not None:
            self._draw_arrow(curve_between(start, place, end), stroke)
            self._draw_label(text, place, BACKGROUND, edge=stroke)

    def _draw_arrow(self, points: np.ndarray, stroke: str) -> None:
        head_length, tip = 13, points[-1]
        shaft = points[np.linalg.norm(points - tip, axis=1) >= head_length]
        if not len(shaft):
            return
        for line_colour, width in ((BACKGROUND, 4.5), (stroke, 2.2)):
            self._add(Line2D(*shaft.T, color=line_colour, lw=width * self._points_per_pixel))
        across = (tip - shaft[-1])[::-1] * [0.5, -0.5]
        corners = [tip, shaft[-1] + across, shaft[-1] - across]
        self._add(Polygon(corners, fc=stroke, ec=BACKGROUND, lw=0.8, zorder=3))

    def _draw_panel(self, graph: SceneGraph, names: list[str], unlabelled: int) -> None:
        room = (self._height - 2 * MARGIN) // ROW_HEIGHT - bool(unlabelled)
        count = len(graph.predicates)
        listed = count if count <= room else room - 1
        for row in range(listed):
            self._draw_row(triplet_cells(graph, row, names, self._colours), row)
        notes = [] if count else [empty_message(graph)]
        if listed < count:
            notes.append(f"and {count - listed:,} more")
        if unlabelled:
            notes.append(f"labels left out: {unlabelled:,}")
        for row, note in enumerate(notes, listed):
            self._draw_row([(note, NOTE_COLOUR, None)], row)

    def _draw_row(self, cells: list[tuple[str, str, str | None]], row: int) -> None:
        """Cells of (text, its colour, its background) side by side, cut until they fit."""
        for letters in range(MAX_LETTERS, 2, -2):
            texts = [self._text(words, text_colour, letters) for words, text_colour, _ in cells]
            if sum(size[0] + 2 for _, size in texts) <= PANEL_WIDTH - MARGIN:
                break
        corner = np.array([self._width + MARGIN / 2, MARGIN + row * ROW_HEIGHT])
        for (text, size), (_, _, fill) in zip(texts, cells, strict=True):
            self._draw_label(text, np.concatenate([corner, corner + size]), fill)
            corner[0] += size[0] + 2

    def _text(
        self, words: str, text_colour: str, letters: int = MAX_LETTERS
    ) -> tuple[Text, np.ndarray]:
        """Text that is not yet drawn, and the (width, height) of a label that holds it."""
        words = printable(shortened(words, letters))
        style = text_style(words, FONT_SIZE * self._points_per_pixel, text_colour)
        text = Text(text=words, ha="center", va="center", zorder=5, **style)
        text.set_figure(self.output.fig)
        extent = text.get_window_extent(self.output.canvas.get_renderer())
        size = [extent.width + 2 * LABEL_PADDING, max(extent.height, LABEL_HEIGHT)]
        return text, np.ceil(size)

    def _draw_label(
        self, text: Text, place: np.ndarray, fill: str | None, edge: str = "none"
    ) -> None:
        text.set_position(tuple(centre(place)))
        self._add(text)
        if fill:
            width, height = place[2:] - place[:2]
            shape = "round,pad=0,rounding_size=5"
            self._add(
                FancyBboxPatch(tuple(place[:2]), width, height, shape, fc=fill, ec=edge, zorder=4)
            )


def draw_picture(photo: Image.Image, graph: Drawable, metadata: Metadata | None) -> Image.Image:
    """`GraphVisualizer`'s picture. The photo is resized first, which is quicker for a large one."""
    size = drawn_size(photo.size)
    graph = _as_graph(graph, photo.size, metadata)
    visualizer = GraphVisualizer(photo.resize(size, Image.Resampling.BICUBIC, reducing_gap=2))
    visualizer.draw_graph(replace(graph, boxes=graph.boxes * max(size) / max(photo.size)))
    return visualizer.to_image()


def _as_graph(output: Drawable, size: tuple[int, int], metadata: Metadata | None) -> SceneGraph:
    """A model's output as a graph in the pixels of a photo of this (width, height)."""
    if isinstance(output, SceneGraph):
        return output
    output = {"instances": output} if isinstance(output, Instances) else output
    if not (isinstance(output, dict) and hasattr(output.get("instances"), "pred_boxes")):
        raise SggError(
            'expected a SceneGraph, or one image\'s output with "instances" that have pred_boxes, '
            "such as model([inputs])[0]"
        )
    graph = to_scene_graph({}, output) if "relations" in output else _detections(output, metadata)
    # Without "height" and "width" in its input, a model answers in the resized image's pixels.
    factors = np.divide(size, output["instances"].image_size[::-1])
    return replace(graph, boxes=graph.boxes * np.tile(factors, 2))


def _detections(output: dict[str, Any], metadata: Metadata | None) -> SceneGraph:
    """A plain detector's boxes. As in `Visualizer`, a class without a name shows its id."""
    fields = output["instances"].get_fields()
    names = metadata.get("thing_classes", ()) if metadata else ()
    names = dict(enumerate(output["vocabulary"].objects if "vocabulary" in output else names))
    boxes = np.reshape(fields["pred_boxes"].tensor.tolist(), (-1, 4))
    classes = fields["pred_classes"].tolist() if "pred_classes" in fields else [""] * len(boxes)
    labels = [names.get(class_id, str(class_id)) for class_id in classes]
    scores = np.array(fields["scores"].tolist()) if "scores" in fields else None
    return SceneGraph("", boxes=boxes, labels=labels, object_scores=scores)


def _rows_to_draw(graph: SceneGraph) -> list[int]:
    """Those of the best relations first. A plain ranking's many unsure boxes would hide them."""
    rows = list(dict.fromkeys([*graph.pairs.ravel().tolist(), *range(len(graph.labels))]))
    are_certain = graph.object_scores is None or (graph.object_scores == 1).all()
    return rows if are_certain else rows[:MAX_DETECTIONS]
