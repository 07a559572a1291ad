"""How two boxes lie, as numbers of about unit size that a small network learns from quickly."""

import torch
from torch import Tensor

from ...layers.boxes import enclosing_boxes

GEOMETRY_WIDTH = 31


def pair_geometry(pair_boxes: Tensor, image_sizes: Tensor) -> Tensor:
    """Subject and object boxes (P, 2, 4), and widths and heights (P, 2) -> (P, GEOMETRY_WIDTH).

    Offsets go through asinh, which keeps the detail near contact and tames the far tail.
    """
    subject, object_ = pair_boxes.unbind(dim=1)
    sides = (pair_boxes[..., 2:] - pair_boxes[..., :2]).clamp(min=1)
    areas = sides[..., 0] * sides[..., 1]
    union = enclosing_boxes(subject, object_)
    union_sides = (union[:, 2:] - union[:, :2]).clamp(min=1)
    overlap = sides.sum(dim=1) - union_sides  # negative for a gap
    intersection = overlap[:, :1].clamp(min=0) * overlap[:, 1:].clamp(min=0)
    edge_offsets = object_ - subject
    centre_offset = edge_offsets[:, :2] + edge_offsets[:, 2:]
    parts = [
        torch.asinh(centre_offset[:, None] / sides),
        torch.asinh(2 * overlap[:, None] / sides),
        torch.asinh(8 * edge_offsets / union_sides.repeat(1, 2)),
        (sides[:, 0] / sides[:, 1]).log(),
        (sides[..., 0] / sides[..., 1]).log(),
        (sides / image_sizes[:, None]).log() + 1.3,
        (pair_boxes / image_sizes.repeat(1, 2)[:, None] - 0.5) * 3,
        (2 * intersection / areas - 1).clamp(max=1),
        (4 * intersection / (areas.sum(dim=1, keepdim=True) - intersection).clamp(min=1)).clamp(
            max=4
        ),
    ]
    return torch.cat([part.flatten(1) for part in parts], dim=1)
