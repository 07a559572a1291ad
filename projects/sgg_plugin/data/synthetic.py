"""A seeded dataset of drawn shapes, with labels that each depend on one cue alone.

An image is a 3 x 3 grid of cells:

- Two opposite corners hold a sun or a moon, and a grey ring. The ring is a "day ring" or a
  "night ring", depending only on the opposite corner.
- Two cells hold shapes side by side or stacked. Only geometry decides their predicates.
- Two hold diagonal neighbours joined by a line. Only the line's colour decides their predicate.
- One holds a crowd of overlapping shapes of one class, and a shape that "picks" the one below it.

Shape names are a colour and a form, so that a model can name a combination it was not taught.
"""

import io
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import IO, Any

import numpy as np
from detectron2.utils.file_io import PathHandler, PathManager
from PIL import Image, ImageDraw

from ..formats.annotations import Annotations
from ..graph import SceneGraph, Vocabulary
from ..graph.boxes import enclosing
from .catalog import register_scene_graphs

PREFIX = "synthetic://"
CELL = 48
SIZE = 3 * CELL
SPLITS = {"train": (0, 4000), "val": (1, 100), "test": (2, 100)}  # seed, images

COLOURS = {"red": (225, 60, 50), "green": (60, 190, 80), "blue": (70, 110, 240)}
FORMS = ("square", "disc", "triangle")
SHAPES = tuple(f"{colour} {form}" for colour in COLOURS for form in FORMS)
RING_UNDER = {"sun": "day ring", "moon": "night ring"}
CONTEXT_CLASSES = tuple(RING_UNDER.values())

GEOMETRY_PREDICATES = ("left of", "right of", "above", "below")
LINE_COLOURS = {"tied to": (255, 255, 255), "wired to": (255, 160, 0), "glued to": (230, 0, 230)}
PIXEL_PREDICATES = tuple(LINE_COLOURS)
CROWD_PREDICATE = "picks"

VOCABULARY = Vocabulary(
    [*SHAPES, *RING_UNDER, *CONTEXT_CLASSES],
    [*GEOMETRY_PREDICATES, *PIXEL_PREDICATES, CROWD_PREDICATE],
)


def synthetic_annotations(seed: int, images: int) -> Annotations:
    """The graphs of a split. Opening a `file_name` through `PathManager` draws its picture."""
    graphs = [_graph(seed, index) for index in range(images)]
    return Annotations(Path(f"synthetic-{seed}"), "synthetic", graphs, VOCABULARY)


@dataclass
class _Layout:
    random: np.random.Generator
    boxes: list[tuple[int, int, int, int]] = field(default_factory=list)
    labels: list[str] = field(default_factory=list)
    relations: list[tuple[int, str, int]] = field(default_factory=list)

    def randint(self, low: int, high: int) -> int:
        return int(self.random.integers(low, high + 1))

    def choice(self, names: tuple[str, ...]) -> str:
        return names[self.random.integers(len(names))]

    def add(self, label: str, x: int, y: int, side: int) -> int:
        self.boxes.append((x, y, x + side, y + side))
        self.labels.append(label)
        return len(self.labels) - 1

    def add_alone(self, label: str, x: int, y: int) -> None:
        self.add(label, x + self.randint(6, 20), y + self.randint(6, 20), self.randint(16, 22))

    def add_neighbours(self, x: int, y: int) -> None:
        side, stacked = self.randint(14, 18), self.randint(0, 1)
        along, across = self.randint(4, 6), self.randint(10, 18)
        places = [
            (along, across),
            (along + side + self.randint(0, 2), across + self.randint(-2, 2)),
        ]
        first, second = (
            self.add(self.choice(SHAPES), x + place[stacked], y + place[1 - stacked], side)
            for place in places
        )
        forward, backward = GEOMETRY_PREDICATES[2 * stacked : 2 * stacked + 2]
        self.relations += [(first, forward, second), (second, backward, first)]

    def add_linked(self, x: int, y: int) -> None:
        side, start = self.randint(14, 16), self.randint(3, 5)
        end = start + side + self.randint(5, 7)
        upper_x, lower_x = (start, end) if self.randint(0, 1) else (end, start)
        upper = self.add(self.choice(SHAPES), x + upper_x, y + start, side)
        lower = self.add(self.choice(SHAPES), x + lower_x, y + end, side)
        self.relations.append((upper, self.choice(PIXEL_PREDICATES), lower))

    def add_crowd(self, x: int, y: int) -> None:
        label, side, step = self.choice(SHAPES), self.randint(18, 20), self.randint(5, 7)
        members = [
            self.add(label, x + 3 + place * step, y + 22 + self.randint(0, 3), side)
            for place in range(self.randint(3, 4))
        ]
        picked = members[self.randint(0, len(members) - 1)]
        picker = self.add(self.choice(SHAPES), self.boxes[picked][0] + side // 2 - 7, y + 4, 14)
        self.relations.append((picker, CROWD_PREDICATE, picked))


def _graph(seed: int, index: int) -> SceneGraph:
    layout = _Layout(np.random.default_rng([seed, index]))
    corner = (0, 2, 6, 8)[layout.randint(0, 3)]
    others = [cell for cell in layout.random.permutation(9) if cell not in (corner, 8 - corner)]
    origins = [
        (int(cell % 3) * CELL, int(cell // 3) * CELL) for cell in (corner, 8 - corner, *others)
    ]

    sky = layout.choice(tuple(RING_UNDER))
    layout.add_alone(sky, *origins[0])
    layout.add_alone(RING_UNDER[sky], *origins[1])
    for add, origin in zip(
        [layout.add_neighbours] * 2 + [layout.add_linked] * 2 + [layout.add_crowd],
        origins[2:],
        strict=False,
    ):
        add(*origin)

    graph = SceneGraph(
        file_name=f"{PREFIX}{seed}/{index}.bmp",
        width=SIZE,
        height=SIZE,
        boxes=np.array(layout.boxes, dtype=float),
        labels=layout.labels,
        pairs=np.array([(subject, object_) for subject, _, object_ in layout.relations]),
        predicates=[predicate for _, predicate, _ in layout.relations],
    )
    graph.captions = graph.labels + [" ".join(triplet) for triplet in graph.triplets()]
    unions = enclosing(graph.boxes[graph.pairs[:, 0]], graph.boxes[graph.pairs[:, 1]])
    graph.caption_boxes = np.concatenate([graph.boxes, unions])
    return graph


def _draw(seed: int, index: int) -> Image.Image:
    graph = _graph(seed, index)
    noise = np.random.default_rng([seed, index, 1]).integers(60, 90, (SIZE, SIZE, 3), np.uint8)
    image = Image.fromarray(noise)
    pen = ImageDraw.Draw(image)
    centres = (graph.boxes[:, :2] + graph.boxes[:, 2:]) / 2
    for pair, predicate in zip(graph.pairs, graph.predicates, strict=True):
        if predicate in LINE_COLOURS:
            pen.line(centres[pair].flatten().tolist(), LINE_COLOURS[predicate], width=4)
    for label, box in zip(graph.labels, graph.boxes.tolist(), strict=True):
        _draw_object(pen, label, box)
    return image


def _draw_object(pen: ImageDraw.ImageDraw, label: str, box: list[float]) -> None:
    x1, y1, x2, y2 = corners = (box[0], box[1], box[2] - 1, box[3] - 1)  # PIL's are inclusive
    if label in CONTEXT_CLASSES:
        pen.ellipse(corners, outline=(180, 180, 180), width=4)
    elif label == "sun":
        pen.ellipse(corners, (255, 235, 60))
    elif label == "moon":
        pen.ellipse(corners, (150, 240, 255))
    else:
        colour, form = label.split()
        style: dict[str, Any] = {"fill": COLOURS[colour], "outline": "black"}
        if form == "triangle":
            pen.polygon([(x1, y2), ((x1 + x2) / 2, y1), (x2, y2)], **style)
        else:
            (pen.rectangle if form == "square" else pen.ellipse)(corners, **style)


class _DrawOnOpen(PathHandler):
    """Serves the pictures as files, so that detectron2's own mapper and tools can read them."""

    def _get_supported_prefixes(self) -> list[str]:
        return [PREFIX]

    def _open(self, path: str, mode: str = "rb", **options: Any) -> IO[bytes]:
        seed, index = path.removeprefix(PREFIX).removesuffix(".bmp").split("/")
        file = io.BytesIO()
        _draw(int(seed), int(index)).save(file, "BMP")
        file.seek(0)
        return file

    def _isfile(self, path: str, **options: Any) -> bool:
        return True

    _exists = _isfile


PathManager.register_handler(_DrawOnOpen())
PathManager.set_logging(False)  # or iopath's telemetry prints a traceback at the first open
for _split, _seed_and_size in SPLITS.items():
    register_scene_graphs(f"synthetic_{_split}", partial(synthetic_annotations, *_seed_and_size))
