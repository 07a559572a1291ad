"""Arithmetic on (..., 4) tensors of boxes that broadcast together, which detectron2's cannot."""

import torch
from torch import Tensor

SHAPE_WIDTH = 8


def box_shape(boxes: Tensor) -> Tensor:
    """The place and size of boxes (..., 4) from 0 to 1, as (..., SHAPE_WIDTH) of unit scale."""
    sides = (boxes[..., 2:] - boxes[..., :2]).clamp(min=0.005)
    return torch.cat([4 * boxes - 2, sides.log() + 1.5, 3 * sides - 1], dim=-1)


def image_size(image: Tensor) -> Tensor:
    """The width and height (2,) of an image (C, H, W). An export leaves them variable."""
    sides = [torch.full((), side, dtype=torch.float) for side in (image.shape[2], image.shape[1])]
    return torch.stack(sides).to(image.device)


def enclosing_boxes(first: Tensor, second: Tensor) -> Tensor:
    """The smallest box around both: (..., 4), (..., 4) -> (..., 4)."""
    starts = torch.minimum(first[..., :2], second[..., :2])
    return torch.cat([starts, torch.maximum(first[..., 2:], second[..., 2:])], dim=-1)


def aligned_iou(first: Tensor, second: Tensor) -> Tensor:
    """IoU of (..., 4) with (..., 4) -> (...); zero where a box has no area."""
    starts = torch.maximum(first[..., :2], second[..., :2])
    intersection = (
        (torch.minimum(first[..., 2:], second[..., 2:]) - starts).clamp(min=0).prod(dim=-1)
    )
    areas = sum((box[..., 2:] - box[..., :2]).prod(dim=-1) for box in (first, second))
    return torch.where(intersection > 0, intersection / (areas - intersection), 0)
