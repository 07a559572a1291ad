"""Neural Motifs (Zellers et al., CVPR 2018), in the form of Scene-Graph-Benchmark."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from ...graph import Vocabulary
from ...layers.padding import pad_nonempty, unpad
from ...structures import Scenes
from .common.context_scorer import ContextScorer
from .common.forest import Forest, LabelDecoder
from .common.objects import complete_labels, given_labels
from .reldn import SemanticModule


class _Sequences(NamedTuple):
    """The rows (N,) in reading order, image after image, and how many each image has."""

    order: Tensor
    counts: list[int]


class Motifs(ContextScorer):
    """LSTMs read an image's boxes from right to left: to label them, and then to describe them.

    Args:
        counts: the frequency table's starting point, from `data.count_relations`.
        fusion: "product" is Motifs' own head, and "sum" that of the TDE paper.
        kwargs: see `ContextScorer`.
    """

    def __init__(
        self,
        vocabulary: Vocabulary,
        counts: np.ndarray | None = None,
        fusion: str = "product",
        dropout: float = 0.2,
        **kwargs: Any,
    ) -> None:
        super().__init__(vocabulary, **kwargs)
        object_dim, dim = self.object_inputs.width, self.hidden_dim
        self.object_context = _BiLSTM(object_dim, dim)
        if self.relabel:
            self.decoder = LabelDecoder(
                object_dim + dim, dim, self.embedding_dim, self.num_classes, dropout
            )
        self.edge_context = _BiLSTM(self.edge_input_dim, dim)
        self.head = self.build_head(fusion, SemanticModule(vocabulary, counts))

    def arrange(self, scenes: Scenes, objects: Tensor) -> _Sequences:
        by_centre = scenes.boxes[:, [0, 2]].sum(dim=1).argsort(descending=True, stable=True)
        order = by_centre[scenes.image_index[by_centre].argsort(stable=True)]
        return _Sequences(order, scenes.counts)

    def decode(
        self, scenes: Scenes, objects: Tensor, context: Tensor, layout: _Sequences
    ) -> tuple[Tensor, Tensor]:
        ranks = layout.order.argsort()
        depths = ranks - ranks.new_tensor(scenes.starts)[scenes.image_index]
        parents = layout.order[ranks - 1].where(depths > 0, -1)
        chains = Forest(parents, depths, torch.zeros_like(depths))

        labels = given_labels(scenes, self.num_classes)
        if scenes.gt_classes is not None:  # teacher forcing
            labels = scenes.gt_classes.where(scenes.gt_classes >= 0, labels)
        logits = self.decoder(torch.cat([objects, context], dim=1), labels, chains)
        return logits, complete_labels(labels, logits)


class _BiLSTM(nn.Module):
    """A bidirectional LSTM over each image's rows, and a projection: (N, in) -> (N, hidden)."""

    def __init__(self, input_dim: int, hidden_dim: int) -> None:
        super().__init__()
        self.lstm = nn.LSTM(input_dim, hidden_dim, batch_first=True, bidirectional=True)
        self.projection = nn.Linear(2 * hidden_dim, hidden_dim)

    def forward(self, rows: Tensor, sequences: _Sequences) -> Tensor:
        order, counts = sequences
        batch, lengths = pad_nonempty(rows[order], counts)
        packed = pack_padded_sequence(batch, lengths, batch_first=True, enforce_sorted=False)
        with torch.autocast(rows.device.type, enabled=False):
            outputs, _ = pad_packed_sequence(self.lstm(packed.float())[0], batch_first=True)
        return self.projection(unpad(outputs[:, : max(counts)], counts))[order.argsort()]
