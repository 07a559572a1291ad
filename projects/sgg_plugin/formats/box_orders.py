"""The orders in which files write a box's four numbers, and how to spot a wrong one."""

from functools import cache

import numpy as np

from ..graph import SceneGraph
from .annotations import Annotations, Problem
from .builder import option

# numbers @ matrix = [x1, y1, x2, y2]
_TO_CORNERS = {
    "xyxy": np.eye(4),
    "xywh": np.array([[1, 0, 1, 0], [0, 1, 0, 1], [0, 0, 1, 0], [0, 0, 0, 1]]),
    "yyxx": np.eye(4)[:, [2, 0, 3, 1]],
    "yxyx": np.eye(4)[:, [1, 0, 3, 2]],
    "cxcywh": np.array([[1, 0, 1, 0], [0, 1, 0, 1], [-0.5, 0, 0.5, 0], [0, -0.5, 0, 0.5]]),
}
BOX_ORDERS = list(_TO_CORNERS)
_SAMPLE_IMAGES = 5_000
_VARIED_BOXES = 30  # of so many, some would be inverted if they were sizes read as corners


def reorder(boxes: np.ndarray, read_as: str, meant: str) -> np.ndarray:
    """The (N, 4) corners that the order `meant` gives, of those that were read in another."""
    return boxes @ _reordering(read_as, meant)


@cache
def _reordering(read_as: str, meant: str) -> np.ndarray:
    return np.linalg.inv(_TO_CORNERS[read_as]) @ _TO_CORNERS[meant]


def overshoots(boxes: np.ndarray, sizes: np.ndarray | tuple[int, int]) -> np.ndarray:
    """Whether each of (N, 4) boxes ends well outside an image of the (N, 2) or (2,) size."""
    return (boxes[:, 2:] > np.multiply(sizes, 1.02) + 2).any(axis=1)


def stack_boxes(graphs: list[SceneGraph], name: str = "boxes") -> tuple[np.ndarray, np.ndarray]:
    """All the graphs' (N, 4) boxes, and the (N, 2) sizes of their images, infinite if unknown."""
    boxes = [getattr(graph, name) for graph in graphs]
    sizes = np.reshape(
        [(graph.width or np.inf, graph.height or np.inf) for graph in graphs], (-1, 2)
    )
    return np.concatenate([np.empty((0, 4)), *boxes]), sizes.repeat(list(map(len, boxes)), axis=0)


def count_misfits(graphs: list[SceneGraph], read_as: str) -> tuple[dict[str, int], int]:
    """For each order, how many of a sample of boxes it inverts or puts outside their image.

    Also returns the sample's size.
    """
    sample = graphs[:: len(graphs) // _SAMPLE_IMAGES + 1]
    boxes, sizes = stack_boxes(sample)
    margins = 2 + 0.02 * np.where(np.isinf(sizes), boxes.max(initial=0), sizes)
    misfits = {}
    for order in BOX_ORDERS:
        corners = reorder(boxes, read_as, order)
        inverted = (corners[:, 2:] < corners[:, :2]).any(axis=1)
        before_origin = (corners[:, :2] < -margins).any(axis=1)
        misfits[order] = int((inverted | before_origin | overshoots(corners, sizes)).sum())
    return misfits, len(boxes)


def infer_order(annotations: Annotations, orders: tuple[str, ...]) -> str:
    """The one of `orders` that the boxes, still as written, must be in.

    The evidence is added to the notes. If it does not tell, that is a fatal problem.
    """
    misfits, total = count_misfits(annotations.graphs, "xyxy")
    fewest = min(misfits[order] for order in orders)
    # A few bad boxes must not rule out the right order.
    fitting = [order for order in orders if misfits[order] <= 5 * fewest + total / 10]
    boxes, sizes = stack_boxes(annotations.graphs[:_SAMPLE_IMAGES])
    if "yyxx" not in fitting and misfits["xyxy"] <= total / 50 and np.isinf(sizes).all():
        # Without sizes, any numbers fit as xywh. Copies of a box, as in a video, prove nothing.
        coarse = np.nan_to_num(boxes * 10 // boxes.max(initial=1))
        fitting = ["xyxy"] if len(np.unique(coarse, axis=0)) >= _VARIED_BOXES else fitting
    counts = ", ".join(f"{misfits[order]:,} as {order}" for order in orders)
    evidence = f"of {total:,} boxes, these are inverted or outside their image: {counts}"
    if total and len(fitting) == 1:
        annotations.notes.append(f"boxes are read as {fitting[0]}; {evidence}")
    elif total:
        message = f"the box order cannot be told; {evidence}. Set it with {option('box_order')}"
        annotations.problems.append(Problem("box-order", "", message, fatal=True))
    return fitting[0]


def wrong_order(graphs: list[SceneGraph], read_as: str) -> Problem | None:
    """A fatal problem if many boxes are impossible as read, but hardly any in another order."""
    misfits, total = count_misfits(graphs, read_as)
    wrong = misfits[read_as]
    # All boxes fit "yxyx" if widths and heights are swapped, which `repair_sizes` puts right.
    better = [order for order in BOX_ORDERS if order != "yxyx" and misfits[order] <= wrong / 10]
    if wrong < max(3, total / 5) or not better:
        return None
    return Problem(
        "box-order",
        "",
        f"the box order is probably wrong: read as {read_as}, {wrong:,} of {total:,} boxes are "
        f"inverted or outside their image, but they fit as {' or '.join(better)}; "
        f"set the order with {option('box_order')}",
        fatal=True,
    )
