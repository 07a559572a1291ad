"""Arithmetic on continuous [x1, y1, x2, y2] boxes. Leading dimensions broadcast."""

import numpy as np


def area(boxes: np.ndarray) -> np.ndarray:
    """The areas of (..., 4) boxes. An inverted box has none."""
    sides = np.maximum(boxes[..., 2:] - boxes[..., :2], 0)
    return sides[..., 0] * sides[..., 1]


def intersection(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The area that both of two (..., 4) boxes cover."""
    top_left = np.maximum(first[..., :2], second[..., :2])
    bottom_right = np.minimum(first[..., 2:], second[..., 2:])
    return area(np.concatenate([top_left, bottom_right], axis=-1))


def iou(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Intersection over union of (..., 4) boxes. `iou(a[:, None], b)` compares all with all."""
    overlap = intersection(first, second)
    union = area(first) + area(second) - overlap
    return overlap / np.where(union > 0, union, 1)


def enclosing(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The smallest box around both of two (..., 4) boxes."""
    top_left = np.minimum(first[..., :2], second[..., :2])
    bottom_right = np.maximum(first[..., 2:], second[..., 2:])
    return np.concatenate([top_left, bottom_right], axis=-1)
