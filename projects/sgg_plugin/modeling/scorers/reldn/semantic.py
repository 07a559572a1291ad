"""The frequency prior: what the two class names alone say about the predicate."""

import numpy as np
import torch
from torch import Tensor, nn

from ....errors import SggError
from ....graph import Vocabulary

MAX_ENTRIES = 200_000_000


class SemanticModule(nn.Module):
    """A trainable table of logits, one row for each two classes.

    Args:
        counts: from `data.count_relations`. Without them the table starts at zero.
    """

    def __init__(self, vocabulary: Vocabulary, counts: np.ndarray | None = None) -> None:
        super().__init__()
        self.num_classes = len(vocabulary.objects)
        shape = (self.num_classes, self.num_classes, 1 + len(vocabulary.predicates))
        if np.prod(shape) > MAX_ENTRIES:
            raise SggError(
                f"a frequency table for {shape[0]:,} classes is too large; keep fewer classes, "
                "or set model.semantic=False"
            )
        table = torch.zeros(shape)
        if counts is not None:
            subjects, objects, predicates, totals = torch.as_tensor(counts).T
            table[subjects, objects, predicates] = totals.float()
            table[:, :, 0] += 1
            table = (table / table.sum(dim=2, keepdim=True) + 0.001).log()
        self.bias = nn.Parameter(table.flatten(0, 1))  # the name exempts it from weight decay

    def forward(self, labels: Tensor) -> Tensor:
        """Subject and object classes (P, 2) -> logits (P, 1 + predicates); 0 for a new class."""
        is_known = (labels < self.num_classes).all(dim=1)
        rows = (labels[:, 0] * self.num_classes + labels[:, 1]) * is_known
        return self.bias.index_select(0, rows) * is_known[:, None]
