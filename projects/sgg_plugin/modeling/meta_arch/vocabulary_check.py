"""Ties weights to the names that they were trained on."""

import hashlib
import json
from typing import Any

import torch
from torch import Tensor, nn

from ...errors import SggError
from ...graph import Vocabulary


class VocabularyCheck(nn.Module):
    """Refuses a checkpoint made for other names, under any training script.

    With equal counts, such a checkpoint would load silently and mislabel everything.
    """

    digest: Tensor

    def __init__(self, vocabulary: Vocabulary) -> None:
        super().__init__()
        names = json.dumps([vocabulary.objects, vocabulary.predicates]).encode()
        self.register_buffer("digest", torch.tensor(list(hashlib.sha256(names).digest())))

    def _load_from_state_dict(self, state: dict[str, Tensor], prefix: str, *rest: Any) -> None:
        if not torch.equal(state.get(f"{prefix}digest", self.digest).cpu(), self.digest.cpu()):
            raise SggError(
                "the checkpoint was trained on another vocabulary: its object or predicate names, "
                "or their order, differ from this model's"
            )
        super()._load_from_state_dict(state, prefix, *rest)
