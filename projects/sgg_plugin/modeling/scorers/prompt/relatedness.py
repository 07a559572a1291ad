"""Whether two boxes are related at all: the "no relation" score, and the cheap first stage."""

import torch
from torch import Tensor, nn

from ....structures import Scenes
from ..reldn.spatial import spatial_features
from .relation_transformer import mlp

PAIRS_PER_PASS = 16_384


class Relatedness(nn.Module):
    """An MLP over each box's appearance and name, and the pair's geometry. It pools no union."""

    def __init__(self, visual_width: int, text_width: int, width: int = 128) -> None:
        super().__init__()
        self.ends = nn.Linear(visual_width + text_width, 2 * width)
        self.geometry = mlp(28, width, width)
        self.output = nn.Sequential(nn.ReLU(), mlp(width, width, 1))

    def describe(self, roi_features: Tensor, names: Tensor) -> Tensor:
        """N boxes' features and unit name vectors -> (N, 2, width), as subject and as object."""
        roi_features = roi_features * roi_features.shape[1] ** -0.5  # to the geometry's scale
        return self.ends(torch.cat([roi_features, names], dim=1)).unflatten(1, (2, -1))

    def forward(self, scenes: Scenes, role_features: Tensor, pairs: Tensor) -> Tensor:
        """(P,) logits of being related, from `describe`'s output."""
        return torch.cat(
            [self._logits(scenes, role_features, chunk) for chunk in pairs.split(PAIRS_PER_PASS)]
        )

    def _logits(self, scenes: Scenes, role_features: Tensor, pairs: Tensor) -> Tensor:
        subjects, objects = pairs.unbind(dim=1)
        sizes = scenes.image_sizes[scenes.image_index[subjects]]
        geometry = self.geometry(spatial_features(scenes.boxes[pairs], sizes).asinh())
        role_features = role_features[:, 0].index_select(0, subjects) + role_features[
            :, 1
        ].index_select(0, objects)
        return self.output(geometry + role_features)[:, 0].float()
