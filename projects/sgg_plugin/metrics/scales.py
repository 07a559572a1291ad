"""Predictions in other pixels than the truth's. Only the two files decide, never a photo."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..errors import SggError
from ..formats import Annotations
from ..formats.box_orders import overshoots
from ..formats.builder import option
from ..formats.photos import Header
from ..formats.sizes import fit_to_headers, nearly_same_size
from ..graph import SceneGraph, Vocabulary
from ..graph.boxes import iou
from .arrays import join
from .matching import MIN_IOU, Links
from .packed import PackedGraphs
from .truth import Truth

Predictions = dict[int, SceneGraph]  # by the image's number in the truth

_CLOSE_IOU, _EXACT_IOU = 0.7, 0.9
_WINDOW = 0.1  # factors whose logarithms are this near count as the same
_MIN_GAIN = 1.5  # times as many matched boxes, which about doubles recall


def is_resized(graph: SceneGraph, true_size: tuple[int | None, int | None]) -> bool:
    """Whether both files state the image's size, and differ."""
    width, height = true_size
    if not (width and height and graph.width and graph.height and graph.labels):
        return False
    return not nearly_same_size((graph.width, graph.height), (width, height))


def rescaled(graph: SceneGraph, factors: np.ndarray) -> SceneGraph:
    """The graph with its boxes multiplied by (2,) factors for x and y."""
    return replace(graph, boxes=graph.boxes * np.tile(factors, 2))


def in_true_pixels(truth: Truth, resized: Predictions, scored: np.ndarray) -> Predictions:
    """Scale predictions whose photo was resized, and leave those whose true size is misrecorded.

    The two are told apart as in training, with the predicted size standing for the photo's.

    Args:
        scored: the numbers of all predicted images, resized or not.
    """
    graphs = [truth.boxes_of(image) for image in range(len(truth.names))]
    sizes = {image: resized.get(image, graphs[image]).size_or_extent() for image in scored.tolist()}
    annotations = Annotations(Path(), "", graphs, truth.vocabulary)
    annotations.relative_boxes = truth.relative_boxes
    fitted, _ = fit_to_headers(annotations, {i: Header(size, 1) for i, size in sizes.items()})

    settled, doubtful = dict(resized), {}
    for image, graph in resized.items():
        true, true_size = graphs[image], graphs[image].size_or_extent()
        factors = np.divide(true_size, sizes[image])
        before, after = (
            np.abs(g.boxes).reshape(-1, 2).sum(0) for g in (true, fitted.graphs[image])
        )
        has_same_shape = nearly_same_size(true_size, tuple(factors.mean() * np.array(sizes[image])))
        if (before != after).any():
            settled[image] = rescaled(graph, np.divide(before, after, out=factors, where=after > 0))
        elif has_same_shape and not overshoots(true.boxes, true_size).any():
            doubtful[image] = rescaled(graph, factors)
        elif true.file_name in fitted.unusable and truth.row_counts[image]:
            raise SggError(
                f"{_two_sizes(graph, true_size)}, and where the true boxes lie in it cannot be "
                f"told. If the photo is turned by its EXIF tag, name its folder with "
                f"{option('images')}. Or give the predicted boxes and sizes in the truth's pixels"
            )
    # True boxes in a corner fit either size. Choosing image by image would inflate recall.
    if doubtful:
        as_stated = _pack(truth, {image: resized[image] for image in doubtful})
        if _matched(truth, _pack(truth, doubtful)) >= _matched(truth, as_stated):
            settled |= doubtful
    return settled


def require_true_scale(truth: Truth, sample: Predictions) -> None:
    """Raise an `SggError` if far more boxes would match once multiplied by one factor."""
    predicted = _pack(truth, sample)
    is_sampled = np.isin(truth.columns.box_images, list(sample))
    total, before = int(is_sampled.sum()), _matched(truth, predicted)
    if before * _MIN_GAIN > total:
        return
    candidates = []
    for unit, sides in _units(truth, predicted):
        scaled = replace(predicted, boxes=predicted.boxes * np.tile(sides, 2))
        if (factor := _commonest_factor(truth, scaled)) is None:
            continue
        if not unit and abs(np.log(factor)) < _WINDOW / 2 and before:
            return
        scaled = replace(scaled, boxes=scaled.boxes * factor)
        after = _matched(truth, scaled)
        # Among a few boxes some factor always helps, so the gain must be beyond chance, or exact.
        is_clear = after - before >= 3 * after**0.5 and after >= max(before * _MIN_GAIN, total / 10)
        is_exact = not (unit or before) and _matched(truth, scaled, _EXACT_IOU) == total > 1
        if is_clear or is_exact:
            candidates.append((after, f"{unit} / {1 / factor:.4g}" if unit else f"{factor:.3g}"))
    if candidates:
        after, factor_text = max(candidates, key=lambda candidate: candidate[0])
        resized = [image for image in sample if is_resized(sample[image], truth.sizes[image])]
        cause = f" ({_two_sizes(sample[resized[0]], truth.sizes[resized[0]])})" if resized else ""
        raise SggError(
            f"the predicted boxes are at another scale than the truth's{cause}: they match "
            f"{before:,} of {total:,} sampled true boxes, but {after:,} if multiplied by "
            f"{factor_text}. Give them in the truth's pixels, or give each line the "
            '"width" and "height" of the image that its boxes are in'
        )


def _units(truth: Truth, predicted: PackedGraphs) -> Iterator[tuple[str, np.ndarray]]:
    """How models resize their input, each with (N, 2) multipliers that leave one factor to find."""
    yield "", np.ones((1, 2))
    images, rows = np.unique(predicted.box_images, return_inverse=True)
    sizes = [truth.sizes[image] for image in images]
    if sizes and all(map(all, sizes)):
        sides = np.array(sizes, float)[rows]
        yield "the image's longer side", sides.max(axis=1, keepdims=True).repeat(2, axis=1)
        yield "the image's shorter side", sides.min(axis=1, keepdims=True).repeat(2, axis=1)
        yield "the image's width and height", sides


def _commonest_factor(truth: Truth, predicted: PackedGraphs) -> float | None:
    """The factor that most often puts a predicted box on a true one, if one stands out."""
    votes = []
    for _, _, boxes, true_boxes in _same_label_boxes(truth, predicted):
        factors = (boxes * true_boxes).sum(axis=1) / np.maximum((boxes**2).sum(axis=1), 1e-12)
        fits = (iou(boxes * factors[:, None], true_boxes) >= _CLOSE_IOU) & (factors > 0)
        votes.append(np.log(factors[fits]))
    logs = np.sort(np.concatenate(votes))
    counts = np.searchsorted(logs, logs + _WINDOW) - np.arange(len(logs))
    if counts.max(initial=0) <= len(logs) / 4:  # boxes strewn at random vote for every factor
        return None
    return float(np.exp(np.median(logs[counts.argmax() :][: counts.max()])))


def _matched(truth: Truth, predicted: PackedGraphs, min_iou: float = MIN_IOU) -> int:
    """How many boxes match with the right label, on the side that has fewer distinct ones."""
    links = Links.overlapping(
        Links(rows, true_rows, iou(boxes, true_boxes))
        for rows, true_rows, boxes, true_boxes in _same_label_boxes(truth, predicted)
    )
    links = links[links.overlaps >= min_iou]
    originals = predicted.originals[links.predicted], truth.columns.originals[links.true]
    return min(len(np.unique(rows)) for rows in originals)


def _same_label_boxes(truth: Truth, predicted: PackedGraphs) -> Iterator[tuple[np.ndarray, ...]]:
    """Chunks of the pairs of boxes with one image and label: both sides' rows, then their boxes."""
    true, base = truth.columns, len(truth.vocabulary.objects) + 1
    keys = (columns.box_images * base + columns.labels for columns in (predicted, true))
    for rows, true_rows in join(*keys):
        yield rows, true_rows, predicted.boxes[rows], true.boxes[true_rows]


def _pack(truth: Truth, predictions: Predictions) -> PackedGraphs:
    graphs = [SceneGraph(g.file_name, boxes=g.boxes, labels=g.labels) for g in predictions.values()]
    vocabulary = Vocabulary.from_graphs(graphs)
    columns = PackedGraphs.pack(graphs, list(predictions), vocabulary)
    return columns.translated(vocabulary, truth.vocabulary)


def _two_sizes(graph: SceneGraph, true_size: tuple) -> str:
    sizes = graph.file_name, graph.width, graph.height, *true_size
    return "{!r} is {} x {} in the predictions, but {} x {} in the truth".format(*sizes)
