"""Scene-Graph-Benchmark's Transformer: Motifs with attention in place of the LSTMs."""

from typing import Any

import numpy as np
from torch import Tensor, nn

from ...graph import Vocabulary
from ...layers.padding import leading_mask, pad_nonempty, unpad
from ...structures import Scenes
from .common.context_scorer import ContextScorer
from .common.heads import ProductHead
from .reldn import SemanticModule


class Transformer(ContextScorer):
    """An image's boxes attend to each other: to be labelled, and then to be described.

    Args:
        counts: the frequency table's starting point, from `data.count_relations`.
        object_layers, edge_layers: the depths of the two encoders.
        kwargs: see `ContextScorer`.
    """

    def __init__(
        self,
        vocabulary: Vocabulary,
        counts: np.ndarray | None = None,
        object_layers: int = 4,
        edge_layers: int = 2,
        heads: int = 8,
        dropout: float = 0.1,
        **kwargs: Any,
    ) -> None:
        super().__init__(vocabulary, **kwargs)
        object_dim, dim = self.object_inputs.width, self.hidden_dim
        self.object_context = _Encoder(object_dim, dim, object_layers, heads, dropout)
        if self.relabel:
            self.classifier = nn.Linear(dim, 1 + self.num_classes)
        self.edge_context = _Encoder(self.edge_input_dim, dim, edge_layers, heads, dropout)
        frequencies = SemanticModule(vocabulary, counts)
        self.head = ProductHead(frequencies, dim, self.feature_dim, skip=True)

    def arrange(self, scenes: Scenes, objects: Tensor) -> list[int]:
        return scenes.counts

    def decode(
        self, scenes: Scenes, objects: Tensor, context: Tensor, layout: list[int]
    ) -> tuple[Tensor, Tensor]:
        logits = self.classifier(context)
        return logits, self.choose_labels(scenes, logits)


class _Encoder(nn.Module):
    """A projection, then post-norm layers that attend within each image: (N, in) -> (N, dim)."""

    def __init__(self, input_dim: int, dim: int, depth: int, heads: int, dropout: float) -> None:
        super().__init__()
        self.projection = nn.Linear(input_dim, dim)
        self.layers = nn.ModuleList(
            nn.TransformerEncoderLayer(dim, heads, 4 * dim, dropout, batch_first=True)
            for _ in range(depth)
        )

    def forward(self, rows: Tensor, counts: list[int]) -> Tensor:
        batch, lengths = pad_nonempty(self.projection(rows).float(), counts)
        is_box = leading_mask(lengths.tolist(), batch)
        for layer in self.layers:
            batch = layer(batch, src_key_padding_mask=None if is_box is None else ~is_box)
        return unpad(batch[:, : max(counts)], counts)
