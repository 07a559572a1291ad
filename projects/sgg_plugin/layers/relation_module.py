"""Attention among the boxes of an image, by appearance and geometry (Hu et al., 2018)."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ..errors import SggError
from .geometry_embedding import EMBEDDING_DIM, geometry_log_weights


class RelationModule(nn.Module):
    """What each box learns from the others, to be added to its features.

    In each head, box i averages the values of the keys j with weights proportional to
    `geometry(i, j) * exp(query_i . key_j / sqrt(key_dim))`. The heads are concatenated.

        relation = RelationModule(256)
        features = features + relation(features, boxes)  # (B, N, 256) and (B, N, 4)

    Args:
        dim: the width of the features, in and out.
        key_dim: the width of one head's queries and keys.
    """

    def __init__(self, dim: int, num_heads: int = 16, key_dim: int = 64) -> None:
        super().__init__()
        if dim % num_heads:
            raise SggError(f"{dim} features cannot be shared equally by {num_heads} heads")
        self.num_heads = num_heads
        self.query = nn.Linear(dim, num_heads * key_dim)
        self.key = nn.Linear(dim, num_heads * key_dim)
        self.value = nn.Linear(dim, dim)
        self.geometry = nn.Linear(EMBEDDING_DIM, num_heads)
        for layer in (self.query, self.key, self.value, self.geometry):
            nn.init.normal_(layer.weight, std=0.01)
            nn.init.zeros_(layer.bias)

    def forward(self, features: Tensor, boxes: Tensor, is_key: Tensor | None = None) -> Tensor:
        """Attend among each image's boxes.

        Args:
            features: (B, N, dim). Pad images that have fewer boxes with any finite value.
            boxes: (B, N, 4) as x1, y1, x2, y2.
            is_key: (B, N), false for padding and for boxes that no other box may see.

        Returns:
            (B, N, dim); zero for an image without keys.
        """
        [log_weights] = geometry_log_weights(boxes, [self.geometry])
        return attend(*self.project(features), log_weights, is_key)

    def project(self, features: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The queries, keys and values of features (..., dim), each (heads, ..., width)."""
        queries, keys, values = (
            layer(features).unflatten(-1, (self.num_heads, -1)).movedim(-2, 0)
            for layer in (self.query, self.key, self.value)
        )
        return queries, keys, values


def attend(
    queries: Tensor, keys: Tensor, values: Tensor, log_weights: Tensor, is_key: Tensor | None
) -> Tensor:
    """The attention of `RelationModule`, for callers that share work between its inputs.

    Args:
        queries, keys, values: (H, B, N, width), from `RelationModule.project`.
        log_weights: (H, B, N, N), from `geometry_log_weights`.
        is_key: (B, N), or None if every box is a key.

    Returns:
        (B, N, H * width of the values).
    """
    if is_key is not None:
        # A softmax over nothing is NaN, so an image without keys averages zeros instead.
        hidden = ~is_key & is_key.any(dim=1, keepdim=True)
        log_weights = log_weights.masked_fill(hidden[:, None], -torch.inf)
        values = values * is_key[..., None]
    log_weights = log_weights.to(queries.dtype)

    # On a CPU the fused kernel declines narrow values and gradients of the weights, for a fallback
    # slower than the one below. An empty batch makes it divide by zero and abort the process.
    if values.shape == keys.shape and not log_weights.requires_grad and values.numel():
        mixed = F.scaled_dot_product_attention(queries, keys, values, log_weights)
    else:
        logits = torch.baddbmm(
            log_weights.flatten(0, 1),
            queries.flatten(0, 1),
            keys.flatten(0, 1).mT,
            alpha=queries.shape[-1] ** -0.5,
        )
        # Transposed, because a product with few rows is faster than one with few columns.
        mixed = (values.mT @ logits.softmax(dim=-1).view_as(log_weights).mT).mT
    return mixed.movedim(0, -2).flatten(-2)
