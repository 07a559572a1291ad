"""Resizing that leaves a photo of a good size as it is."""

import numpy as np
import torch
from detectron2.data import transforms as T


class ResizeIntoRange(T.Augmentation):
    """Brings the short side into a range. Enlarging a small photo further would only cost time."""

    def __init__(self, smallest: int, largest: int, max_size: int) -> None:
        self.smallest, self.largest, self.max_size = smallest, largest, max_size

    def get_transform(self, image: np.ndarray) -> T.Transform:
        height, width = image.shape[:2]
        return T.ResizeTransform(height, width, *self.output_size(height, width))

    def output_size(self, height: int, width: int, step: int = 1, min_steps: int = 1) -> list[int]:
        """The new height and width, in whole steps. Tensors compute them, so an export can too."""
        sides = torch.stack([torch.full((), side, dtype=torch.double) for side in (height, width)])
        short, long = sides.min(), sides.max()
        scale = (short.clamp(self.smallest, self.largest) / short).minimum(self.max_size / long)
        counts = (sides * scale / step).round().clamp(min=min_steps).long().tolist()
        for count in counts:
            torch._check(count >= min_steps)
            torch._check(count <= self.max_size)
        return [step * count for count in counts]
