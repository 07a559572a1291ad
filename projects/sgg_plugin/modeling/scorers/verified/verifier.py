"""SigLIP's evidence that a photo shows an action, and the few weights that join it with a prior."""

from collections.abc import Mapping, Sequence
from itertools import chain
from typing import NamedTuple

import torch
from torch import Tensor, nn

from ...photo_encoder import LOGIT_SCALE
from ...text import TextEncoder
from ...text.word_vectors import WordVectors

ACTOR = "person"
NUM_EVIDENCE = 3


class Question(NamedTuple):
    """Which of these verbs, if any, the subject does to the object."""

    subject: str
    verbs: Sequence[str]
    object: str

    def sentences(self) -> list[str]:
        """One a verb, then one in which nothing is done."""
        verbs = (*self.verbs, "standing next to")
        return [_sentence(self.subject, verb, self.object) for verb in verbs]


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
            sentence
            for object_, verbs in self.verbs_by_object.items()
            for sentence in Question(ACTOR, verbs, object_).sentences()
        ]
        self.sentences = WordVectors(text_encoder, sentences)
        self.objects = WordVectors(text_encoder, objects, object_phrases)
        # Weights of the prior's logit, the evidence and 1. The first row is for trained verbs, the
        # second for verbs known by their words alone. Training has no `object_evidence`.
        self.weights = nn.Parameter(torch.tensor([[1, 0, 0, 0.5, 0]] * 2))
        self.verb_weights = nn.Parameter(torch.zeros(len(actions) + 1, NUM_EVIDENCE + 2))

    def nearest_object(self, name: str) -> str:
        """The everyday name that is most like `name`."""
        if (phrase := self.objects.phrase(name)) in self.objects.rows:
            return phrase
        names = tuple(self.objects.rows)
        return names[int((self.objects(names) @ self.objects((name,))[0]).argmax())]

    def listed_verbs(self, name: str) -> list[str]:
        """What a person does to this object, by `actions`."""
        return self.verbs_by_object.get(self.nearest_object(name), [])

    def likeliest_verbs(self, embedding: Tensor, verbs: list[str], count: int) -> list[str]:
        """The verbs that fit an image best, whatever their object."""
        logits = self._logits(embedding, [_sentence(ACTOR, verb) for verb in verbs])
        return [verbs[i] for i in logits.argsort(descending=True)[:count]]

    def evidence(self, embedding: Tensor, questions: Sequence[Question]) -> list[Tensor]:
        """For each question about one photo, (verbs, NUM_EVIDENCE) values.

        The first is the log of a sentence's share among the question's verbs and doing nothing.
        The second is its margin to the best of all sentences, saved or asked, which is low where
        the photo is mainly of something else. The third is left at 0 for `object_evidence`.
        """
        sentences = [question.sentences() for question in questions]
        logits = self._logits(embedding, list(chain(*sentences)))
        saved = LOGIT_SCALE * (self.sentences.table * embedding).sum(dim=1)
        best = torch.cat([logits, saved]).max()
        return [
            torch.stack([x.log_softmax(0).clamp(min=-8), (x - best).clamp(min=-12), 0 * x], 1)[:-1]
            for x in logits.split(list(map(len, sentences)))
        ]

    def object_evidence(
        self, embedding: Tensor, questions: Sequence[Question], verb: str
    ) -> Tensor:
        """(questions,) the log of each object's share of a verb.

        Objects that were not found have shares too, so that a smoker does not smoke a chair.
        """
        sentences = [_sentence(subject, verb, object_) for subject, _, object_ in questions]
        sentences += [_sentence(ACTOR, verb, name) for name in ("", *self.actions.get(verb, ()))]
        return self._logits(embedding, sentences).log_softmax(dim=0)[: len(questions)].clamp(min=-8)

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

    def _logits(self, embedding: Tensor, sentences: Sequence[str]) -> Tensor:
        return LOGIT_SCALE * (self.sentences.embed(sentences) * embedding).sum(dim=1)


def _sentence(subject: str, verb: str, object_: str = "") -> str:
    return f"a photo of a {subject} {verb}{object_ and f' a {object_}'}."
