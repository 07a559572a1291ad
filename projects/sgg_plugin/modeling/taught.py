"""Words that `finetune` adds to the default model: for each, linear heads on frozen features."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ..graph import Vocabulary
from ..graph.phrases import plain_form
from ..structures import Scenes
from .scorers.pair_geometry import GEOMETRY_WIDTH, pair_geometry

PHOTO_WIDTH = 768
OTHER_NAMES = "*"
UNSEEN_PHOTO_PROBABILITY = 0.5


class TaughtObject(nn.Module):
    """A term for a name's logits, from the whole photo. Its query vector is the detector's."""

    offset: Tensor

    def __init__(self, name: str, photo_width: int = PHOTO_WIDTH) -> None:
        super().__init__()
        self.name = plain_form(name)
        self.photo = nn.Linear(photo_width, 1).requires_grad_(False)
        self.register_buffer("offset", torch.zeros(()))

    def forward(self, embeddings: Tensor, names: Sequence[str]) -> Tensor:
        """(B, C) terms for the photos' `embeddings` (B, D): zero for each other name."""
        is_own = embeddings.new_tensor([plain_form(name) == self.name for name in names])
        with torch.autocast(embeddings.device.type, enabled=False):
            return (F.logsigmoid(self.photo(embeddings)) + self.offset) * is_own


class Roles(NamedTuple):
    """A taught predicate in a vocabulary of C objects and Q predicates.

    Attributes:
        columns: (Q,) true for its spellings.
        subjects, objects: (C,) how well each class suits the role, from 0 to 1.
    """

    columns: Tensor
    subjects: Tensor
    objects: Tensor


class TaughtPredicate(nn.Module):
    """Its probability is a product: the photo shows it, the boxes lie so, and both names suit it.

    Args:
        subjects, objects: how well a name suits the role, from 0 to 1. "*" stands for the rest.
        pair_width: that of the prior's features.
    """

    def __init__(
        self,
        name: str,
        subjects: Mapping[str, float],
        objects: Mapping[str, float],
        pair_width: int,
        photo_width: int = PHOTO_WIDTH,
    ) -> None:
        super().__init__()
        self.name, self.subjects, self.objects = plain_form(name), dict(subjects), dict(objects)
        self.photo = nn.Linear(photo_width, 1).requires_grad_(False)
        self.layout = nn.Linear(GEOMETRY_WIDTH + pair_width, 1).requires_grad_(False)

    def roles(self, vocabulary: Vocabulary, nearest: Sequence[str]) -> Roles:
        """Read a vocabulary. An object that no example had counts as its `nearest` everyday one."""
        names = list(zip(map(plain_form, vocabulary.objects), nearest, strict=True))
        fits = [
            [role.get(name, role.get(everyday, role[OTHER_NAMES])) for name, everyday in names]
            for role in (self.subjects, self.objects)
        ]
        columns = [plain_form(name) == self.name for name in vocabulary.predicates]
        weights = self.photo.weight
        return Roles(weights.new_tensor(columns).bool(), *weights.new_tensor(fits))

    def forward(
        self,
        roles: Roles,
        scenes: Scenes,
        pairs: Tensor,
        features: Tensor,
        embeddings: Tensor | None,
    ) -> Tensor:
        """The logits (P, 1) of `pairs` (P, 2).

        Args:
            features: (P, pair_width), the prior's.
            embeddings: (B, D) of the photos, if there are any.
        """
        subjects, objects = scenes.labels[pairs].unbind(dim=1)
        with torch.autocast(pairs.device.type, enabled=False):
            layouts = self.layout(layout_features(scenes, pairs, features)).sigmoid()
            probabilities = layouts * (roles.subjects[subjects] * roles.objects[objects])[:, None]
            if embeddings is None:
                return (UNSEEN_PHOTO_PROBABILITY * probabilities).logit(eps=1e-6)
            photos = self.photo(embeddings).sigmoid()[scenes.image_index[pairs[:, 0]]]
            return (photos * probabilities).logit(eps=1e-6)


def layout_features(scenes: Scenes, pairs: Tensor, features: Tensor) -> Tensor:
    """The pairs' geometry beside the prior's `features` (P, D): (P, GEOMETRY_WIDTH + D)."""
    sizes = scenes.image_sizes[scenes.image_index[pairs[:, 0]]]
    return torch.cat([pair_geometry(scenes.boxes[pairs], sizes), features.float()], dim=1)
