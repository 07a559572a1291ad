"""One vector a name, kept with the model for the names that it was trained on."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ...graph.phrases import plain_form
from ...structures import Names
from .encoders import TextEncoder

MAX_CACHED_LISTS = 64
BLEND_TEMPERATURE = 0.05


class WordVectors(nn.Module):
    """Text vectors of names. The known ones are saved with the model, and need no encoder.

    Args:
        known: the names to keep.
        phrases: how names read, such as {"ride instr": "riding"}. Names that read alike are one
            word to the model, which joins datasets.
    """

    table: Tensor

    def __init__(
        self,
        encoder: TextEncoder,
        known: Iterable[str],
        phrases: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__()
        self.encoder, self.phrases = encoder, dict(phrases or {})
        self.rows = {text: row for row, text in enumerate(dict.fromkeys(map(self.phrase, known)))}
        self.register_buffer("table", torch.zeros(len(self.rows), encoder.width, dtype=torch.half))
        self._lists: dict[tuple, Tensor] = {}

    def phrase(self, name: str) -> str:
        """The text that a name is read as."""
        text = plain_form(name)
        return self.phrases.get(text, text)

    def rows_of(self, names: Sequence[str]) -> list[int]:
        """Each name's row in the table, or -1."""
        return [self.rows.get(self.phrase(name), -1) for name in names]

    def embed(self, names: Sequence[str]) -> Tensor:
        """(n, width) unit vectors, as the encoder gives them."""
        if not self.table.any():  # not in the constructor, which loading a saved model also runs
            self.table.copy_(self.encoder.embed(list(self.rows)))
        rows = self.table.new_tensor(self.rows_of(names), dtype=torch.long)
        vectors = self.table[rows].float()
        phrases = map(self.phrase, names)
        vectors[rows < 0] = self.encoder.embed([text for text in phrases if text not in self.rows])
        return vectors

    def lookup(self, names: Names) -> Tensor:
        """As `embed`, for a list that is remembered."""
        return self._remembered(self.embed, names)

    def forward(self, names: Names) -> Tensor:
        """(n, width) centred vectors.

        A new name becomes a blend of the nearest known ones, since the model has learned nothing
        outside their span.
        """
        return self._remembered(self._centre_and_blend, names)

    def _remembered(self, compute: Callable[[Names], Tensor], names: Names) -> Tensor:
        key = compute.__name__, names, self.table.device
        if key not in self._lists:
            if len(self._lists) == MAX_CACHED_LISTS:
                self._lists.clear()
            # The result is cached, so it must also suit training and full precision.
            full_precision = torch.autocast(self.table.device.type, enabled=False)
            with torch.inference_mode(False), torch.no_grad(), full_precision:
                self._lists[key] = compute(names)
        return self._lists[key]

    def _centre_and_blend(self, names: Sequence[str]) -> Tensor:
        vectors, centre = self.embed(names), self.table.float().mean(dim=0)
        vectors, known = F.normalize(vectors - centre), F.normalize(self.table.float() - centre)
        blends = (vectors @ known.T / BLEND_TEMPERATURE).softmax(dim=1) @ known
        is_new = vectors.new_tensor(self.rows_of(names)) < 0
        return torch.where(is_new[:, None], blends, vectors)

    def _load_from_state_dict(self, *arguments: Any) -> None:
        self._lists.clear()
        super()._load_from_state_dict(*arguments)
