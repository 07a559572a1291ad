"""The relations among one image's `Instances`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor


@dataclass(eq=False)
class Relations:
    """R directed, labelled edges. They index an `Instances`, but never live inside one, because
    slicing it would leave their indices pointing at other boxes.

    Attributes:
        pairs: (R, 2), the subject's and the object's row.
        predicates: (R,) positions in `Vocabulary.predicates`.
        scores: (R,) triplet scores, in predictions.
        features: (R, D) pair features, on request.

    Example:
        instances, relations = instances[keep], relations.among(keep)
    """

    pairs: Tensor
    predicates: Tensor
    scores: Tensor | None = None
    features: Tensor | None = None

    @staticmethod
    def cat(parts: Sequence["Relations"]) -> "Relations":
        """Join relations that index the same boxes."""
        names = [name for name, values in vars(parts[0]).items() if values is not None]
        return Relations(**{name: torch.cat([vars(it)[name] for it in parts]) for name in names})

    def __len__(self) -> int:
        return len(self.pairs)

    def __getitem__(self, which: Tensor | slice) -> "Relations":
        return self._map(lambda values: values[which])

    def to(self, device: torch.device | str) -> "Relations":
        return self._map(lambda values: values.to(device))

    def among(self, kept: Tensor) -> "Relations":
        """The relations that remain in `instances[kept]`, for a mask or a list of rows."""
        rows = kept.nonzero()[:, 0] if kept.dtype == torch.bool else kept
        size = int(torch.cat([rows, self.pairs.flatten(), rows.new_zeros(1)]).max()) + 1
        new_rows = rows.new_full((size,), -1)
        new_rows[rows] = torch.arange(len(rows), device=rows.device)
        pairs = new_rows[self.pairs]
        return replace(self, pairs=pairs)[(pairs >= 0).all(dim=1)]

    def _map(self, change: Callable[[Tensor], Tensor]) -> "Relations":
        fields = vars(self).items()
        return Relations(**{name: change(values) for name, values in fields if values is not None})
