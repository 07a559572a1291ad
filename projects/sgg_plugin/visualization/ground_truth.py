"""Pictures of a dataset: its annotations, and how often each name is used."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from PIL import Image

from ..files import Outputs, PathName
from ..formats import Annotations
from ..formats.image_names import base_name
from ..graph import SceneGraph
from ..inspection import Inspection
from ..terminal import printable
from . import draw_graph
from .charts import save_chart
from .fonts import text_style
from .names import PALETTE, shortened

_BLANK_SIDE = 800
_PLOTTED_NAMES = 40


def draw_annotations(annotations: Annotations, outputs: Outputs, limit: int = 100) -> list[Path]:
    """Draw up to `limit` images into the folder of `outputs`, and return the pictures' paths.

    Annotated photos come first. An image whose photo is absent is drawn on grey.
    """

    def rank(graph: SceneGraph) -> tuple[bool, bool]:
        return annotations.image_path(graph) is None, not (graph.labels or graph.captions)

    graphs, paths = sorted(annotations.usable_graphs, key=rank)[: max(limit, 0)], []
    for number, graph in enumerate(graphs, 1):  # with the number, no two pictures share a name
        stem = re.sub(r"[^\w.-]+", "_", Path(base_name(graph.file_name)).stem)[-50:]
        paths.append(outputs.folder / f"{number:03}-{stem}.jpg")
        outputs.check(paths[-1])
    for graph, path in zip(graphs, paths, strict=True):
        photo, graph = annotations.image_path(graph), _with_regions_as_objects(graph)
        picture = draw_graph(photo, graph) if photo else _draw_on_grey(graph)
        with outputs.writing(path) as scratch:
            picture.save(scratch, quality=90)
    return paths


def plot_frequencies(report: Inspection, path: PathName, outputs: Outputs) -> None:
    """Plot the commonest objects and predicates by name, above the whole tail of each."""
    figure = Figure(figsize=(12, 10), layout="constrained")
    tops, tails = figure.subplots(2, 2, height_ratios=[4, 1])
    kinds = {"object classes": report.object_counts, "predicates": report.predicate_counts}
    for column, (kind, counts) in enumerate(kinds.items()):
        tops[column].set_title(f"{len(counts):,} {kind}")
        _plot_counts(tops[column], tails[column], counts, PALETTE[1 + column])
    save_chart(figure, path, outputs)


def _plot_counts(top: Axes, tail: Axes, counts: dict[str, int], colour: str) -> None:
    used = [count for count in counts.values() if count]
    if not used:
        top.set_axis_off()
        tail.set_axis_off()
        return
    shown = used[:_PLOTTED_NAMES]
    top.barh(range(len(shown)), shown, color=colour)
    top.set(yticks=[], ylim=(max(len(shown), 10) - 0.5, -0.5), xlabel="uses")
    for row, name in enumerate(list(counts)[: len(shown)]):
        text = f"{shortened(printable(name), 30)} "
        style = text_style(text, 9, "black")
        top.text(0, row, text, ha="right", va="center", **style)
    tail.plot(range(1, len(used) + 1), used, color=colour, marker=".")
    tail.set(yscale="log", xlabel="rank", ylabel="uses")


def _with_regions_as_objects(graph: SceneGraph) -> SceneGraph:
    if graph.labels:
        return graph
    return replace(graph, boxes=graph.caption_boxes, labels=graph.captions)


def _draw_on_grey(graph: SceneGraph) -> Image.Image:
    size = np.array(graph.size_or_extent())
    scale = _BLANK_SIDE / size.max()
    width, height = (max(round(side * scale), 1) for side in size)
    scaled = replace(graph, boxes=graph.boxes * scale)
    return draw_graph(Image.new("RGB", (width, height), "#70757d"), scaled)
