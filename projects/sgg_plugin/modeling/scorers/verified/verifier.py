"""The sentences of everyday actions, and the few weights that join their evidence with a prior."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor, nn

from ...text import TextEncoder
from ...text.word_vectors import WordVectors

ACTOR, IDLE = "person", "standing next to"
NUM_EVIDENCE = 3


class ActionVerifier(nn.Module):
    """Compares one embedding of the whole photo with sentences such as "a person riding a horse".

    The sentences of `actions` are saved with the model, so that they need no text encoder.

    Args:
        actions: for each verb, the objects that a person does it to.
        objects: everyday names. Any other is looked up in `actions` as the nearest of these.
    """

    def __init__(
        self,
        text_encoder: TextEncoder,
        actions: Mapping[str, Sequence[str]],
        objects: Sequence[str],
        object_phrases: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__()
        self.actions, self.verbs = actions, list(actions)
        self.verbs_by_object: dict[str, list[str]] = {}
        for verb, names in actions.items():
            for object_ in names:
                self.verbs_by_object.setdefault(object_, []).append(verb)
        sentences = [
            sentence(verb, object_)
            for object_, verbs in self.verbs_by_object.items()
            for verb in (*verbs, IDLE)
        ]
        self.sentences = WordVectors(text_encoder, sentences)
        self.objects = WordVectors(text_encoder, objects, object_phrases)
        # Weights of the prior's logit, the evidence and 1. The first row is for trained verbs, the
        # second for verbs known by their words alone. Training has no object shares.
        self.weights = nn.Parameter(torch.tensor([[1, 0, 0, 0.5, 0]] * 2))
        self.verb_weights = nn.Parameter(torch.zeros(len(actions) + 1, NUM_EVIDENCE + 2))

    def nearest_object(self, name: str) -> str:
        """The everyday name that is most like `name`."""
        if (phrase := self.objects.phrase(name)) in self.objects.rows:
            return phrase
        names = tuple(self.objects.rows)
        return names[int((self.objects(names) @ self.objects((name,))[0]).argmax())]

    def forward(
        self, logits: Tensor, evidence: Tensor, is_trained: Tensor, verb_ids: Tensor
    ) -> Tensor:
        """Calibrated logits (..., V) from the prior's (..., V) and evidence (..., V, NUM_EVIDENCE).

        Args:
            is_trained: (V,) false where `logits` are those of any contact.
            verb_ids: (V,) positions in `verbs`, or -1.
        """
        trained_weights = self.weights[0] + self.verb_weights[verb_ids]
        weights = torch.where(is_trained[:, None], trained_weights, self.weights[1])
        inputs = torch.cat([logits[..., None], evidence], dim=-1)
        return (inputs * weights[:, :-1]).sum(dim=-1) + weights[:, -1]


def sentence(verb: str, object_: str = "") -> str:
    """The caption of a person's action."""
    return f"a photo of a {ACTOR} {verb}{object_ and f' a {object_}'}."
