"""What is known of a box before any context: its place, its likely classes and any final label.

Labels are positions in the model's own C classes. C itself is no label, or an unknown one.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ....structures import Scenes

GEOMETRY_DIM, POSITION_DIM = 9, 128


class ObjectInputs(nn.Module):
    """[RoI features, the expected class embedding, the embedded geometry], as (N, `width`)."""

    def __init__(self, classes: int, feature_dim: int, embedding_dim: int) -> None:
        super().__init__()
        self.widths = feature_dim, embedding_dim, POSITION_DIM
        self.width = sum(self.widths)
        self.class_embedding = nn.Embedding(classes, embedding_dim)
        self.position = nn.Sequential(
            nn.Linear(GEOMETRY_DIM, 32), nn.ReLU(), nn.Linear(32, POSITION_DIM), nn.ReLU()
        )

    def forward(self, scenes: Scenes, roi_features: Tensor) -> Tensor:
        embeddings = self.class_embedding.weight
        class_vectors = class_probabilities(scenes, len(embeddings)) @ embeddings
        return torch.cat([roi_features, class_vectors, self.position(box_geometry(scenes))], dim=1)


def given_labels(scenes: Scenes, classes: int) -> Tensor:
    """(N,) the labels that came with the input, and `classes` for the other boxes."""
    assert scenes.is_labelled is not None, "it must be told which labels are given"
    return scenes.labels.clamp(max=classes).where(scenes.is_labelled, classes)


def complete_labels(labels: Tensor, logits: Tensor) -> Tensor:
    """`labels` (N,), with the best class of `logits` (N, 1 + classes) wherever there is none."""
    return labels.where(labels < logits.shape[1] - 1, logits[:, 1:].argmax(dim=1))


def class_probabilities(scenes: Scenes, classes: int) -> Tensor:
    """(N, classes): one-hot where the label is given, and otherwise the detector's."""
    one_hot = F.one_hot(given_labels(scenes, classes), classes + 1)[:, :classes].float()
    if scenes.class_probabilities is None or scenes.is_labelled is None:
        return one_hot
    return one_hot.where(scenes.is_labelled[:, None], scenes.class_probabilities[:, :classes])


def relative_corners(scenes: Scenes) -> Tensor:
    """(N, 4) boxes as shares of their image's sides."""
    return scenes.boxes / scenes.image_sizes[scenes.image_index].repeat(1, 2)


def with_centre_and_size(corners: Tensor) -> Tensor:
    """(..., 4) -> (..., 8)."""
    starts, ends = corners[..., :2], corners[..., 2:]
    return torch.cat([corners, (starts + ends) / 2, ends - starts], dim=-1)


def box_geometry(scenes: Scenes) -> Tensor:
    """(N, GEOMETRY_DIM): corners, centre, size and area within the image, from -2 to 2."""
    geometry = with_centre_and_size(relative_corners(scenes))
    return 4 * torch.cat([geometry, geometry[:, 6:7] * geometry[:, 7:]], dim=1) - 2
