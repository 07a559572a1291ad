"""The frequency prior: what the two class names alone say about the predicate."""

import numpy as np
import torch
from torch import Tensor, nn

from ....errors import SggError
from ....graph import Vocabulary
from ....structures import Scenes, translate_ids

MAX_ENTRIES = 200_000_000


class SemanticModule(nn.Module):
    """A trainable table of logits, one row for each two classes.

    Args:
        counts: from `data.count_relations`. Without them the table starts at zero.
    """

    def __init__(self, vocabulary: Vocabulary, counts: np.ndarray | None = None) -> None:
        super().__init__()
        self.names = vocabulary.objects
        shape = (len(self.names), len(self.names), 1 + len(vocabulary.predicates))
        if np.prod(shape) > MAX_ENTRIES:
            raise SggError(
                f"a frequency table for {shape[0]:,} classes is too large; keep fewer classes, "
                "or set model.semantic=False"
            )
        table = torch.zeros(shape)
        if counts is not None:
            subjects, objects, outcomes, amounts = torch.as_tensor(counts).T
            table[subjects, objects, outcomes] = amounts.float()
            table[:, :, 0] += 1
            table = (table / table.sum(dim=2, keepdim=True) + 0.001).log()
        self.bias = nn.Parameter(table.flatten(0, 1))  # named so, it trains as biases do

    def forward(self, scenes: Scenes, pairs: Tensor) -> Tensor:
        """(P, 2) -> (P, 1 + predicates). A class that the model never saw adds nothing."""
        labels = translate_ids(scenes.labels, scenes.vocabulary.objects, self.names)[pairs]
        rows = (labels[:, 0] * len(self.names) + labels[:, 1]).clamp(min=0)
        return self.bias.index_select(0, rows) * (labels >= 0).all(dim=1, keepdim=True)
