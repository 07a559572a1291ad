"""What SigLIP's vector of a whole photo says about each verb and object of a vocabulary."""

from collections.abc import Container, Sequence
from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from ....errors import SggError
from ....structures import Names
from ...photo_encoder import LOGIT_SCALE
from .verifier import ACTOR, IDLE, ActionVerifier, sentence

MAX_OPEN_VERBS = 4  # a new sentence is slow to encode, so only a photo's likeliest verbs get one
MAX_SENTENCES = 20_000
_NEVER = -1e4


class Sentences(NamedTuple):
    """`vectors` (S, width), and `rows` (objects, verbs) among those, counted from 1."""

    rows: Tensor
    vectors: Tensor


class Questions:
    """The sentences for C objects and V verbs, such as "a person riding a horse".

    A question is an object with the verbs that compete for it. It gives (V, NUM_EVIDENCE) values,
    which are NaN for a verb that it leaves out:

    0. The log of the sentence's share among the question's verbs and doing nothing.
    1. Its margin to the best of all sentences, which is low where the photo is of something else.
    2. For a verb that is not listed for the object, the log of the object's share of that verb.

    Args:
        open_verbs: those of `verbs` that are tried on any object. The others are asked only of
            the objects that the verifier lists, whose sentences are saved.
        agents: the everyday names that can be the subject of an open verb.
    """

    def __init__(
        self,
        verifier: ActionVerifier,
        objects: Names,
        verbs: Sequence[str],
        open_verbs: Sequence[str] = (),
        agents: Container[str] = (),
    ) -> None:
        self.sentences, self.open_verbs = verifier.sentences, open_verbs
        self.phrases = [verifier.objects.phrase(name) for name in objects]
        self.rivals = list(dict.fromkeys([IDLE, *verifier.verbs, *verbs]))
        self.all_sentences: Sentences | None = None
        saved = self.sentences.embed(list(self.sentences.rows))

        def positions(values: Sequence) -> Tensor:
            return saved.new_tensor(values, dtype=torch.long)

        self.columns = positions([self.rivals.index(verb) for verb in verbs])
        nearest = [verifier.nearest_object(name) for name in objects]
        listed = [sentence(verb, name) for name in nearest for verb in self.rivals]
        rows = positions(self.sentences.rows_of(listed)).view(len(objects), len(self.rivals))
        self.listed = Sentences(rows + 1, saved)
        if open_verbs:
            open_columns = positions([self.rivals.index(verb) for verb in open_verbs])
            self.is_open = F.one_hot(open_columns, len(self.rivals)).bool()
            # Objects that were not found have shares too, so that a smoker does not smoke a chair.
            self.is_usual = saved.new_zeros(len(open_verbs), len(saved), dtype=torch.bool)
            for is_usual, verb in zip(self.is_usual, open_verbs, strict=True):
                usual = [sentence(verb, name) for name in verifier.actions.get(verb, ())]
                is_usual[self.sentences.rows_of(usual)] = True
            self.subjects = [ACTOR, *(name if name in agents else ACTOR for name in nearest)]

    @cached_property
    def verb_vectors(self) -> Tensor:
        """(open verbs, width) of each verb without an object."""
        return self.sentences.embed([sentence(verb) for verb in self.open_verbs])

    @cached_property
    def subject_vectors(self) -> Tensor:
        """(C, width). An animal's sentence is a person's plus this, so they do not multiply."""
        vectors = self.sentences.embed([f"a photo of a {name}." for name in self.subjects])
        return vectors[1:] - vectors[0]

    def encode_all(self) -> None:
        """Encode every sentence that a photo could call for, as an exported model needs."""
        if self.open_verbs and self.all_sentences is None:
            is_asked = self._asked(self.listed.rows > 0, self.is_open)
            if len(self.phrases) * len(self.open_verbs) > MAX_SENTENCES:
                raise SggError(
                    f"{len(self.phrases):,} objects times {len(self.open_verbs):,} verbs of your "
                    f"own are more than the limit of {MAX_SENTENCES:,} sentences"
                )
            self.all_sentences = self._encode(self.phrases, is_asked)

    def answer(self, embedding: Tensor, classes: Tensor) -> Tensor:
        """(C + K, V, NUM_EVIDENCE): a person's listed verbs for each object, then `classes`'.

        Args:
            embedding: (width,) the photo's.
            classes: (K, 2) the subjects and objects to try the open verbs on, or -1 for none.
        """
        embedding = LOGIT_SCALE * embedding
        saved = self.listed.vectors @ embedding
        logits = F.pad(saved, (1, 0), value=_NEVER)[self.listed.rows]
        shares = torch.zeros_like(logits)
        if self.open_verbs:
            open_logits, open_shares = self._try_open_verbs(embedding, saved, classes)
            logits, shares = torch.cat([logits, open_logits]), torch.cat([shares, open_shares])
        margins = logits - torch.maximum(logits.max(), saved.max())
        values = [logits.log_softmax(dim=1).clamp(min=-8), margins.clamp(min=-12), shares]
        evidence = torch.stack(values, dim=2).masked_fill(logits[..., None] <= _NEVER, torch.nan)
        return evidence[:, self.columns]

    def _try_open_verbs(
        self, embedding: Tensor, saved: Tensor, classes: Tensor
    ) -> tuple[Tensor, Tensor]:
        """The sentences' logits and the objects' shares, each (K, rivals)."""
        subjects, objects = classes.unbind(dim=1)
        alone = self.verb_vectors @ embedding
        chosen = alone.topk(min(MAX_OPEN_VERBS, len(self.open_verbs))).indices
        is_listed = self.listed.rows[objects] > 0
        is_asked = self._asked(is_listed, self.is_open[chosen]) & (objects[:, None] >= 0)
        if self.all_sentences is None:
            rows, vectors = self._encode([self.phrases[x] for x in objects.tolist()], is_asked)
        else:
            rows, vectors = self.all_sentences.rows[objects], self.all_sentences.vectors
        logits = F.pad(vectors @ embedding, (1, 0))[rows]
        logits = logits + (self.subject_vectors[subjects] @ embedding)[:, None]
        logits = logits.masked_fill(~is_asked, _NEVER)

        usual = saved.where(self.is_usual, _NEVER).logsumexp(dim=1)
        others = torch.stack([alone, usual]) @ self.is_open.float()
        shares = torch.cat([others, logits]).log_softmax(dim=0)[2:].clamp(min=-8)
        return logits, shares.masked_fill(is_listed, 0)

    def _asked(self, is_listed: Tensor, is_open: Tensor) -> Tensor:
        is_idle = torch.arange(len(self.rivals), device=is_listed.device) == 0
        return is_listed | is_open.any(dim=0) | is_idle

    def _encode(self, phrases: Sequence[str], is_asked: Tensor) -> Sentences:
        cells = is_asked.nonzero().tolist()
        texts = [sentence(self.rivals[column], phrases[row]) for row, column in cells]
        return Sentences(
            is_asked.flatten().cumsum(0).view_as(is_asked), self.sentences.embed(texts)
        )
