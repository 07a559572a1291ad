"""Resizing that leaves a photo of a good size as it is."""

import numpy as np
from detectron2.data import transforms as T


class ResizeIntoRange(T.Augmentation):
    """Brings the short side into a range. Enlarging a small photo further would only cost time."""

    def __init__(self, smallest: int, largest: int, max_size: int) -> None:
        self.smallest, self.largest, self.max_size = smallest, largest, max_size

    def get_transform(self, image: np.ndarray) -> T.Transform:
        height, width = image.shape[:2]
        short, long = sorted([height, width])
        scale = min(min(max(short, self.smallest), self.largest) / short, self.max_size / long)
        return T.ResizeTransform(
            height, width, *(max(1, round(side * scale)) for side in (height, width))
        )
