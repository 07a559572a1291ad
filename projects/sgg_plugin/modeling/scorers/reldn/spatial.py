"""What the two boxes' places say about the predicate."""

import torch
from torch import Tensor, nn

from ....layers.boxes import enclosing_boxes
from ....layers.xavier import xavier_linear
from ....structures import Scenes
from ...scorer import PairScores


class SpatialModule(nn.Module):
    """An MLP from `spatial_features` to `num_logits`, which is 1 + the predicates."""

    def __init__(self, num_logits: int, width: int = 64) -> None:
        super().__init__()
        self.hidden = nn.Sequential(
            xavier_linear(28, width),
            nn.LeakyReLU(0.1),
            xavier_linear(width, width),
            nn.LeakyReLU(0.1),
        )
        self.output = xavier_linear(width, num_logits)

    def forward(self, scenes: Scenes, pairs: Tensor) -> PairScores:
        sizes = scenes.image_sizes[scenes.image_index[pairs[:, 0]]]
        features = self.hidden(spatial_features(scenes.boxes[pairs], sizes))
        return PairScores(self.output(features), features)


def spatial_features(pair_boxes: Tensor, image_sizes: Tensor) -> Tensor:
    """Subject and object boxes (P, 2, 4), and widths and heights (P, 2) -> (P, 28).

    Three deltas (subject to object, subject to union, union to object), then each box's position.
    """
    boxes = torch.cat([pair_boxes, enclosing_boxes(pair_boxes[:, :1], pair_boxes[:, 1:])], dim=1)
    centres = (boxes[..., :2] + boxes[..., 2:]) / 2
    sides = (boxes[..., 2:] - boxes[..., :2]).clamp(min=1)  # an empty box stays finite
    start, end = [0, 0, 2], [1, 2, 1]
    offsets = centres[:, end] - centres[:, start]
    ratios = (sides[:, end] / sides[:, start]).log()
    deltas = torch.cat([offsets / sides[:, start], ratios, -offsets / sides[:, end]], dim=2)

    shares = sides[:, :2] / image_sizes[:, None]
    positions = [pair_boxes / image_sizes.repeat(1, 2)[:, None], shares[..., :1] * shares[..., 1:]]
    return torch.cat([deltas.flatten(1), torch.cat(positions, dim=2).flatten(1)], dim=1)
