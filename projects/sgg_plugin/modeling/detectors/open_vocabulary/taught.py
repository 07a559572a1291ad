"""An object that `finetune` adds to the default model."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ....graph.phrases import plain_form

_MIN_LOGIT = -12.0  # ONNX takes the log of a sigmoid, which far below this rounds to 0


class TaughtObject(nn.Module):
    """A term for a name's logits, from the whole photo. Its query vector is the detector's."""

    offset: Tensor

    def __init__(self, name: str, photo_width: int) -> None:
        super().__init__()
        self.name = plain_form(name)
        self.photo = nn.Linear(photo_width, 1).requires_grad_(False)
        self.register_buffer("offset", torch.zeros(()))

    def forward(self, embeddings: Tensor, names: Sequence[str]) -> Tensor:
        """(B, C) terms for the photos' `embeddings` (B, D): zero for each other name."""
        is_own = embeddings.new_tensor([plain_form(name) == self.name for name in names])
        with torch.autocast(embeddings.device.type, enabled=False):
            logits = self.photo(embeddings).clamp(min=_MIN_LOGIT)
            return (F.logsigmoid(logits) + self.offset) * is_own
