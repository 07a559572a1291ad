"""Highway LSTMs over a batch of binary trees, one level at a time. A sequence is a tree too."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from .objects import complete_labels


class Forest:
    """N nodes, grouped by depth.

    Args:
        parents: (N,) rows, or -1 for a root.
        depths: (N,) from 0 at the roots.
        is_right: (N,) true for a right child.

    Attributes:
        parents: for each level, its nodes' parents, as positions in the level above.
        slots: likewise 2 x the parent, plus 1 for a right child.
    """

    def __init__(self, parents: Tensor, depths: Tensor, is_right: Tensor) -> None:
        sizes = depths.bincount(minlength=1)
        self.order, self.sizes = depths.argsort(stable=True), sizes.tolist()
        self.ranks = self.order.argsort()
        positions = self.ranks - (sizes.cumsum(dim=0) - sizes)[depths]
        parents = positions[parents] * (parents >= 0)
        self.parents, self.slots = self.split(parents), self.split(2 * parents + is_right)

    def split(self, rows: Tensor) -> Sequence[Tensor]:
        """(N, ...) to one tensor a level."""
        return rows.index_select(0, self.order).split(self.sizes)

    def join(self, levels: list[Tensor]) -> Tensor:
        """The inverse of `split`."""
        return torch.cat(levels).index_select(0, self.ranks)


class HighwayCell(nn.Module):
    """An LSTM cell with a gated path from input to output, which follows `sources` other nodes.

    `from_input` is left to the caller, who applies it to all nodes at once. Its blocks are the
    write, output and carry gates, the candidate, a forget gate for each source, and the highway.
    """

    def __init__(self, input_dim: int, dim: int, sources: int = 1) -> None:
        super().__init__()
        self.dim, self.sources = dim, sources
        self.from_input = nn.Linear(input_dim, (5 + sources) * dim)
        self.from_state = nn.Linear(sources * dim, (4 + sources) * dim, bias=False)
        nn.init.ones_(self.from_input.bias[4 * dim : -dim])

    def forward(self, terms: Tensor, hidden: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        """The states (n, dim), from `from_input`'s terms and the sources' (n, sources * dim)."""
        terms, highway = terms.split(self.from_state.out_features, dim=1)
        sizes = [3 * self.dim, self.dim, self.sources * self.dim]
        gates, candidate, forget = (terms + self.from_state(hidden)).split(sizes, dim=1)
        write, output, carry = gates.sigmoid().chunk(3, dim=1)
        kept = (forget.sigmoid() * memory).unflatten(1, (self.sources, self.dim)).sum(dim=1)
        memory = kept + write * candidate.tanh()
        return carry * output * memory.tanh() + (1 - carry) * highway, memory


class TreeLSTM(nn.Module):
    """A pass from the leaves up and one from the root down, side by side: (N, in) -> (N, dim)."""

    def __init__(self, input_dim: int, dim: int) -> None:
        super().__init__()
        self.up = HighwayCell(input_dim, dim // 2, sources=2)
        self.down = HighwayCell(input_dim, dim - dim // 2)

    def forward(self, rows: Tensor, forest: Forest) -> Tensor:
        return torch.cat([self._upwards(rows, forest), self._downwards(rows, forest)], dim=1)

    def _upwards(self, rows: Tensor, forest: Forest) -> Tensor:
        terms, dim, outputs = forest.split(self.up.from_input(rows)), self.up.dim, []
        hidden = memory = rows.new_zeros(0, dim)
        slots = forest.slots[0][:0]
        for depth in reversed(range(len(terms))):
            absent = hidden.new_zeros(2 * len(terms[depth]), dim)
            children = (absent.index_copy(0, slots, x).view(-1, 2 * dim) for x in (hidden, memory))
            hidden, memory = self.up(terms[depth], *children)
            slots = forest.slots[depth]
            outputs.append(hidden)
        return forest.join(outputs[::-1])

    def _downwards(self, rows: Tensor, forest: Forest) -> Tensor:
        hidden = memory = rows.new_zeros(1, self.down.dim)
        outputs = []
        levels = zip(forest.split(self.down.from_input(rows)), forest.parents, strict=True)
        for terms, parents in levels:
            hidden, memory = self.down(terms, hidden[parents], memory[parents])
            outputs.append(hidden)
        return forest.join(outputs)


class LabelDecoder(nn.Module):
    """Classifies the nodes from the root down, each knowing its parent's label.

    Args:
        sample: in training, pass on a label drawn from the softmax, and not the best one.
    """

    def __init__(
        self,
        input_dim: int,
        dim: int,
        embedding_dim: int,
        classes: int,
        dropout: float,
        sample: bool = False,
    ) -> None:
        super().__init__()
        self.classes, self.dropout, self.sample = classes, dropout, sample
        self.cell = HighwayCell(input_dim, dim)
        self.parent_label = nn.Embedding(classes + 1, embedding_dim)  # the last row is a root's
        self.from_label = nn.Linear(embedding_dim, self.cell.from_input.out_features, bias=False)
        self.classifier = nn.Linear(dim, 1 + classes)

    def forward(self, rows: Tensor, labels: Tensor, forest: Forest) -> Tensor:
        """Logits (N, 1 + classes). Where `labels` (N,) has one, that is what a node passes on."""
        label_terms = self.from_label(self.parent_label.weight)
        hidden = memory = rows.new_zeros(1, self.cell.dim)
        passed, outputs = labels.new_tensor([self.classes]), []
        levels = forest.split(self.cell.from_input(rows)), forest.split(labels), forest.parents
        for depth, (terms, known, parents) in enumerate(zip(*levels, strict=True)):
            terms = terms + label_terms.index_select(0, passed[parents])
            hidden, memory = self.cell(terms, hidden[parents], memory[parents])
            if depth == 0:  # one dropout mask for a whole tree
                mask = F.dropout(torch.ones_like(hidden), self.dropout, self.training)
            else:
                mask = mask[parents]
            hidden = hidden * mask
            outputs.append(logits := self.classifier(hidden))
            if self.sample and self.training:  # the Gumbel-max trick
                logits = logits - torch.empty_like(logits).exponential_().log()
            passed = complete_labels(known, logits)
        return forest.join(outputs)
