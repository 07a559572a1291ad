"""A predicate that `finetune` adds to the default model: two linear heads on frozen features."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from ....graph import Vocabulary
from ....graph.phrases import plain_form
from ....structures import Scenes
from ...photo_encoder import LOGIT_SCALE
from ..pair_geometry import GEOMETRY_WIDTH, pair_geometry

OTHER_NAMES = "*"
UNSEEN_PHOTO_PROBABILITY = 0.5
_HALF_AGREEMENT = 0.25  # where a photo's `sentence_fits` halve its probability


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
        pair_width, photo_width: those of the prior's features and of SigLIP's vectors.
        num_sentences: those that the verifier has saved.

    Attributes:
        sentence_fits: (num_sentences,) near 0 for an action that the examples do not show. A photo
            that is clearly of one is ruled out, however alike it looks.
    """

    sentence_fits: Tensor

    def __init__(
        self,
        name: str,
        subjects: Mapping[str, float],
        objects: Mapping[str, float],
        pair_width: int,
        photo_width: int,
        num_sentences: int,
    ) -> None:
        super().__init__()
        self.name, self.subjects, self.objects = plain_form(name), dict(subjects), dict(objects)
        self.photo = nn.Linear(photo_width, 1).requires_grad_(False)
        self.layout = nn.Linear(GEOMETRY_WIDTH + pair_width, 1).requires_grad_(False)
        self.register_buffer("sentence_fits", torch.ones(num_sentences))

    def roles(self, vocabulary: Vocabulary, nearest: Sequence[str]) -> Roles:
        """Read a vocabulary, given the everyday name that is `nearest` to each of its objects."""
        fits = [role_fits(x, vocabulary.objects, nearest) for x in (self.subjects, self.objects)]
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
        sentences: Tensor,
    ) -> Tensor:
        """The logits (P, 1) of `pairs` (P, 2).

        Args:
            features: (P, pair_width), the prior's.
            embeddings: (B, D) of the photos, if there are any.
            sentences: (num_sentences, D) the verifier's.
        """
        subjects, objects = scenes.labels[pairs].unbind(dim=1)
        with torch.autocast(pairs.device.type, enabled=False):
            layouts = self.layout(layout_features(scenes, pairs, features)).sigmoid()
            probabilities = layouts * (roles.subjects[subjects] * roles.objects[objects])[:, None]
            if embeddings is None:
                return (UNSEEN_PHOTO_PROBABILITY * probabilities).logit(eps=1e-6)
            agreement = sentence_shares(embeddings, sentences) @ self.sentence_fits[:, None]
            photos = self.photo(embeddings).sigmoid() / (
                1 + (_HALF_AGREEMENT / agreement.clamp(min=1e-3)) ** 4
            )
            return (photos[scenes.image_index[pairs[:, 0]]] * probabilities).logit(eps=1e-6)


def sentence_shares(embeddings: Tensor, sentences: Tensor) -> Tensor:
    """(B, S) SigLIP's choice for each photo (B, D) among the `sentences` (S, D)."""
    return (LOGIT_SCALE * embeddings @ sentences.float().T).softmax(dim=1)


def role_fits(
    role: Mapping[str, float], names: Sequence[str], nearest: Sequence[str]
) -> list[float]:
    """How well each name suits a role. One that it does not list counts as its `nearest`."""
    pairs = zip(map(plain_form, names), nearest, strict=True)
    return [role.get(name, role.get(everyday, role[OTHER_NAMES])) for name, everyday in pairs]


def layout_features(scenes: Scenes, pairs: Tensor, features: Tensor) -> Tensor:
    """The pairs' geometry beside the prior's `features` (P, D): (P, GEOMETRY_WIDTH + D)."""
    sizes = scenes.image_sizes[scenes.image_index[pairs[:, 0]]]
    return torch.cat([pair_geometry(scenes.boxes[pairs], sizes), features.float()], dim=1)
