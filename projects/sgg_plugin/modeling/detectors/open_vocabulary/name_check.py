"""A second opinion on rare names. OWL-ViT finds a violin's box, but often calls it a guitar."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from ...photo_encoder import LOGIT_SCALE, SIGLIP, PhotoEncoder
from ...text import SiglipTextEncoder, WordVectors
from .taught import TaughtObject

_WEIGHT, _MAX_GAIN, _MAX_LOSS = 0.5, 2.0, 1.2


class NameCheck(nn.Module):
    """Raises a rare name's logits if SigLIP sees it in the whole photo, and else lowers them.

    Args:
        names: everyday names. The one that fits a photo best is the yardstick.
        rare_names: those of them to check.
        taught: names that `finetune` added, each with a check of its own.
    """

    TRAINING_ONLY = ("cache_dir",)
    HUB_NAMES = ("name",)

    def __init__(
        self,
        names: Sequence[str],
        rare_names: Sequence[str],
        name: str = SIGLIP,
        cache_dir: str | None = None,
        taught: Sequence[TaughtObject] = (),
    ) -> None:
        super().__init__()
        self.photo_encoder, self.rare_names = PhotoEncoder(name, cache_dir), set(rare_names)
        self.vectors = WordVectors(SiglipTextEncoder(name), names)
        self.taught, self.taught_names = nn.ModuleList(taught), {word.name for word in taught}

    def has_rare_name(self, names: Sequence[str]) -> bool:
        """Whether there is anything to check."""
        checked = self.rare_names | self.taught_names
        return not checked.isdisjoint(map(self.vectors.phrase, names))

    def forward(self, embeddings: Tensor, names: Sequence[str]) -> Tensor:
        """The terms (B, C) to add to the logits of `names`, for `photo_encoder`'s (B, D)."""
        with torch.autocast(embeddings.device.type, enabled=False):
            logits = LOGIT_SCALE * embeddings @ self.vectors.table.float().T
        margins = logits - logits.amax(dim=1, keepdim=True)
        offsets = (_MAX_GAIN + _WEIGHT * margins).clamp(min=-_MAX_LOSS)
        is_rare = [self.vectors.phrase(name) in self.rare_names for name in names]
        offsets = offsets[:, self.vectors.rows_of(names)] * offsets.new_tensor(is_rare)
        return sum((word(embeddings, names) for word in self.taught), offsets)
