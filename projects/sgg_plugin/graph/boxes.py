"""Arithmetic on continuous [x1, y1, x2, y2] boxes. Leading dimensions broadcast."""

import numpy as np


def area(boxes: np.ndarray) -> np.ndarray:
    """(..., 4) -> (...). An inverted box has no area."""
    sides = np.maximum(boxes[..., 2:] - boxes[..., :2], 0)
    return sides[..., 0] * sides[..., 1]


def intersection(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """(..., 4), (..., 4) -> (...), the area that both cover."""
    starts = np.maximum(first[..., :2], second[..., :2])
    ends = np.minimum(first[..., 2:], second[..., 2:])
    return area(np.concatenate([starts, ends], axis=-1))


def iou(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """(..., 4), (..., 4) -> (...). `iou(a[:, None], b)` compares all with all."""
    shared = intersection(first, second)
    union = area(first) + area(second) - shared
    return shared / np.where(union > 0, union, 1)


def enclosing(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """(..., 4), (..., 4) -> (..., 4), the smallest box around both."""
    starts = np.minimum(first[..., :2], second[..., :2])
    ends = np.maximum(first[..., 2:], second[..., 2:])
    return np.concatenate([starts, ends], axis=-1)
