"""The relations among one image's `Instances`."""

from collections.abc import Sequence
from itertools import chain
from typing import Any

import torch
from torch import Tensor


class Relations:
    """R directed, labelled edges between the rows of an `Instances`.

    They never live inside it, because slicing it would leave their indices pointing at other
    boxes. As with `Instances`, any further attribute is a field: a tensor or list of length R that
    follows indexing, `to` and `cat`.

    Attributes:
        pairs: (R, 2), the subject's and the object's row.
        predicates: (R,) positions in `Vocabulary.predicates`.
        scores: (R,) triplet scores, in predictions.
        features: (R, D) pair features, on request.
        dropped: (R,) in training, true for those that resampling keeps out of the loss.

    Example:
        instances, relations = instances[keep], relations.among(keep)
    """

    def __init__(
        self, pairs: Tensor, predicates: Tensor, scores: Tensor | None = None, **fields: Any
    ) -> None:
        self.pairs, self.predicates, self.scores = pairs, predicates, scores
        self.features: Tensor | None = None
        self.dropped: Tensor | None = None
        vars(self).update(fields)

    def get_fields(self) -> dict[str, Any]:
        """The fields that are set, by name."""
        return {name: values for name, values in vars(self).items() if values is not None}

    @staticmethod
    def cat(parts: Sequence["Relations"]) -> "Relations":
        """Join relations that index the same boxes and have the same fields."""
        fields: dict[str, Any] = {}
        for name, first in parts[0].get_fields().items():
            columns = [getattr(part, name) for part in parts]
            fields[name] = torch.cat(columns) if torch.is_tensor(first) else list(chain(*columns))
        return Relations(**fields)

    def __len__(self) -> int:
        return len(self.pairs)

    def __getitem__(self, index: Tensor | slice) -> "Relations":
        fields = self.get_fields().items()
        return Relations(**{name: _take(values, index) for name, values in fields})

    def to(self, device: torch.device | str) -> "Relations":
        """A copy with its tensors on `device`."""
        fields = self.get_fields()
        tensors = {name: x.to(device) for name, x in fields.items() if torch.is_tensor(x)}
        return Relations(**fields | tensors)

    def among(self, keep: Tensor) -> "Relations":
        """The relations that remain in `instances[keep]`, for a mask or a list of rows."""
        rows = keep.nonzero()[:, 0] if keep.dtype == torch.bool else keep
        size = int(torch.cat([rows, self.pairs.flatten(), rows.new_zeros(1)]).max()) + 1
        new_rows = rows.new_full((size,), -1)
        new_rows[rows] = torch.arange(len(rows), device=rows.device)
        pairs = new_rows[self.pairs]
        return Relations(**self.get_fields() | {"pairs": pairs})[(pairs >= 0).all(dim=1)]


def _take(values: Any, index: Tensor | slice) -> Any:
    if torch.is_tensor(values) or isinstance(index, slice):
        return values[index]
    return [values[row] for row in torch.arange(len(values))[index.cpu()].tolist()]
