"""Boxes that are not in their image's pixels: fractions, percent, or pixels of a larger image.

Fractions cannot be mistaken, and are read as such. The other two are refused, because nothing
tells for certain what was meant.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..errors import SggError
from ..graph import SceneGraph
from .annotations import Annotations, Problem
from .box_orders import stack_boxes
from .builder import option

BOX_UNITS = ("pixels", "fractions", "percent")
_MARGIN = 1.1  # detectors' boxes leave the image a little
_SMALLEST_SHARE = 0.005  # a thinner box is no evidence of its units
_FAR_OUTSIDE = 1.25
_SMALL_PHOTO = 200  # pixels
_PERCENT_ODDS, _ODDS_OF_ONE_BOX = 500, 50


def fit_boxes(graph: SceneGraph, size: tuple[int, int]) -> SceneGraph:
    """One photo's graph in the pixels of that photo, whose (width, height) is `size`.

    Boxes of a graph that states its size are scaled from it. The others pass `check_boxes`.
    """
    if not (graph.width and graph.height):
        return check_boxes(replace(graph, width=size[0], height=size[1]))
    stated = graph.width, graph.height
    if are_fractions(graph.boxes):
        return _from_shares(graph, 1).resized(*size)
    if abs(stated[0] * size[1] - stated[1] * size[0]) > 2 * max(*stated, *size):
        raise SggError(
            "the boxes are for an image of {} x {}, but this one is {} x {}".format(*stated, *size)
        )
    return graph.resized(*size)


def check_boxes(graph: SceneGraph) -> SceneGraph:
    """The graph with fractions turned into pixels of its own size. Other units are refused."""
    if are_fractions(graph.boxes):
        return _from_shares(graph, 1)
    if fault := _fault(*stack_boxes([graph])):
        raise SggError(
            f"{fault}. Give them in the photo's pixels or, if they are already, as fractions of "
            "its size, from 0 to 1"
        )
    return graph


def require_pixel_boxes(
    name: str, boxes: Sequence[np.ndarray], sizes: Sequence[tuple[float, float]]
) -> None:
    """Refuse a dataset unless its images' (N, 4) corners are pixels of their (width, height)."""
    box_sizes = np.reshape(sizes, (-1, 2)).repeat(list(map(len, boxes)), axis=0)
    if fault := _fault(np.concatenate([np.empty((0, 4)), *boxes]), box_sizes):
        raise SggError(f"{name}: {fault}. Give them in the pixels of their photos")


def convert_units(annotations: Annotations) -> None:
    """Turn the boxes into pixels, from `box_units` or else from fractions where they are such.

    An image of unknown size becomes 1 x 1 if the units are stated, and otherwise stays as it is.
    """
    graphs, units = annotations.graphs, annotations.box_units
    if units == "pixels" or annotations.relative_boxes:
        return
    positions: Sequence[int] = range(len(graphs)) if units else _images_in_fractions(graphs)
    for position in positions:
        graphs[position] = _from_shares(graphs[position], 100 if units == "percent" else 1)
    if positions and not units:
        annotations.notes.append(
            f"the boxes of {len(positions):,} images lie between 0 and 1, and are read as "
            "fractions of the image's size"
        )
        if len(positions) == sum(bool(graph.labels) for graph in graphs):
            annotations.box_units = "fractions"


def with_size(graph: SceneGraph, size: tuple[int, int]) -> SceneGraph:
    """A graph that had no size, with this (width, height) and with any fractions as its pixels."""
    graph = replace(graph, width=size[0], height=size[1])
    return _from_shares(graph, 1) if are_fractions(graph.boxes) else graph


def wrong_units(annotations: Annotations, sizes_are_checked: bool) -> list[Problem]:
    """A fatal problem if the file's boxes cannot be in its images' pixels.

    Args:
        sizes_are_checked: whether the sizes were compared with the photos. Until then, boxes far
            outside an image may only mean that its recorded size is wrong.
    """
    is_refused = any(problem.kind in ("box-order", "box-units") for problem in annotations.problems)
    if annotations.box_units or annotations.relative_boxes or is_refused:
        return []
    boxes, sizes = stack_boxes(annotations.usable_graphs)
    if fault := _too_small(boxes, sizes):
        remedy = f"say percent, fractions or pixels with {option('box_units')}"
    elif sizes_are_checked and (fault := _too_large(boxes, sizes)):
        remedy = (
            "record the width and height of the images that they were drawn on, or keep them as "
            f"they are by saying pixels with {option('box_units')}"
        )
    return [Problem("box-units", "", f"{fault}; {remedy}", fatal=True)] if fault else []


def mostly_far_outside(graph: SceneGraph, size: tuple[int, int]) -> bool:
    """Whether most of an image's boxes end far outside this size."""
    return 2 * int(_is_far_outside(graph.boxes, size).sum()) > len(graph.boxes)


def are_fractions(boxes: np.ndarray, limit: float = _MARGIN) -> bool:
    """Whether (N, 4) corners can only be fractions of an image's size."""
    if np.abs(boxes).max(initial=0) > limit:
        return False
    return bool((boxes[_sides(boxes) > _SMALLEST_SHARE] % 1).any())


def _sides(boxes: np.ndarray) -> np.ndarray:
    """The shorter side of each box. Without its sign, as the box order may be wrong too."""
    return np.abs(boxes[:, 2:] - boxes[:, :2]).min(axis=1)


def _images_in_fractions(graphs: list[SceneGraph]) -> list[int]:
    # One number rules out most images, and costs far less than a maximum.
    small = [
        position
        for position, graph in enumerate(graphs)
        if graph.labels
        and graph.boxes[0, 2] <= _MARGIN
        and np.abs(graph.boxes).max() <= _MARGIN
        and graph.width
        and graph.height
        and (graph.width, graph.height) != (1, 1)
    ]
    certain = [position for position in small if are_fractions(graphs[position].boxes)]
    # Among fractions, [0, 0, 1, 1] is the whole image.
    return small if 2 * len(certain) >= sum(bool(graph.labels) for graph in graphs) else certain


def _from_shares(graph: SceneGraph, whole: int) -> SceneGraph:
    size = (graph.width, graph.height) if graph.width and graph.height else (1, 1)
    scaled = graph.transformed(lambda points: points * size / whole, *size)
    if graph.caption_boxes.max(initial=0) > whole * _MARGIN:  # a whole image's caption, in pixels
        scaled.caption_boxes = graph.caption_boxes
    return scaled


def _fault(boxes: np.ndarray, sizes: np.ndarray) -> str | None:
    return _too_small(boxes, sizes) or _too_large(boxes, sizes)


def _too_small(boxes: np.ndarray, sizes: np.ndarray) -> str | None:
    """What is wrong if (N, 4) boxes are fractions or percent of their images of (N, 2) sizes."""
    is_sized = np.isfinite(sizes).all(axis=1) & (sizes.max(axis=1) > 1)
    extent = boxes.max(initial=0)
    if extent > 100 * _MARGIN:
        return None
    boxes, sizes = boxes[is_sized], sizes[is_sized]
    if are_fractions(boxes, 1 + _MARGIN):  # inclusive formats add 1 to the far edges
        return f"the boxes seem to be fractions from 0 to 1: no coordinate is above {extent:g}"
    if _are_percent_of_whole_pixels(boxes, sizes) or _keep_to_a_corner(boxes, sizes):
        width, height = sizes.max(axis=0)
        return (
            f"the boxes seem to be in percent: no coordinate is above {extent:g}, in images of up "
            f"to {width:g} x {height:g}"
        )
    return None


def _are_percent_of_whole_pixels(boxes: np.ndarray, sizes: np.ndarray) -> bool:
    """Whether uneven numbers all become whole pixels as percent, which even one box can show."""
    pixels = boxes * np.tile(sizes, 2) / 100
    is_whole = np.abs(pixels - pixels.round()) < 0.02
    return bool(is_whole.all() and np.count_nonzero(boxes % 0.25) > 2)


def _keep_to_a_corner(boxes: np.ndarray, sizes: np.ndarray) -> bool:
    """Whether chance cannot explain that all the boxes end near 100."""
    if (extent := boxes.max(initial=0)) <= 50:
        return False
    # In a small photo the corner is most of the picture, so whole numbers are taken for pixels.
    is_evidence = (sizes.max(axis=1) > _SMALL_PHOTO) | (boxes % 1).any(axis=1)
    is_evidence &= _sides(boxes) > 100 * _SMALLEST_SHARE
    distinct = np.unique(np.hstack([boxes, sizes])[is_evidence], axis=0)
    # A box in pixels stays in the corner with a chance of about the corner's share of the area.
    # Boxes that keep a distance from the near edges may keep it from the far ones too.
    room = (distinct[:, 4:] - max(boxes.min(), 0)) / max(extent, 100)
    odds = np.maximum(room, 1).prod(axis=1).clip(max=_ODDS_OF_ONE_BOX)
    return bool(np.log(odds).sum() > math.log(_PERCENT_ODDS))


def _too_large(boxes: np.ndarray, sizes: np.ndarray) -> str | None:
    """What is wrong if many of (N, 4) boxes end far outside their images of (N, 2) sizes."""
    count, total = _is_far_outside(boxes, sizes).sum(), np.isfinite(sizes[:, 0]).sum()
    if count <= total / 2 and count < max(3, total / 5):
        return None
    return (
        f"the boxes seem to be for larger images: {count:,} of {total:,} end far outside theirs, "
        f"at up to {(boxes[:, 2:] / sizes).max():.1f} times its size"
    )


def _is_far_outside(boxes: np.ndarray, sizes: np.ndarray | tuple[int, int]) -> np.ndarray:
    return (boxes[:, 2:] > np.multiply(sizes, _FAR_OUTSIDE) + 2).any(axis=1)
