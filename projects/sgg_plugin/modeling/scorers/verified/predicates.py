"""How the scorer reads a predicate: as a trained word, a place, or a verb to check in the photo."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from ....graph.phrases import plain_form, stem
from ...text.word_vectors import BLEND_TEMPERATURE, WordVectors

# A new verb is seldom true where its nearest trained ones are: "petting" is not "riding".
NEW_VERB_OFFSET = -4.0


class Reading(NamedTuple):
    """One predicate's meaning to the scorer.

    Attributes:
        weights, offset: its prior logit, from those of the trained predicates.
        verb: its words in a sentence, or "" if it is not checked against the photo.
        is_trained: the prior knows the verb well. Otherwise the check starts from any contact.
    """

    weights: Tensor
    offset: float
    verb: str
    is_trained: bool


class PredicateReader:
    """Matches a predicate to the known ones by its stem, and failing that by its text vector.

    Args:
        trained: the prior's predicates.
        verbs: those of them, and any others, that are checked against the photo.
        trained_verbs: the verbs that the prior had enough examples of.
        place_words: first words, such as "under", that mark a new predicate as no action.
        taught: predicates with heads of their own, whose words may mean nothing.
    """

    def __init__(
        self,
        trained: WordVectors,
        verbs: Sequence[str],
        trained_verbs: Sequence[str],
        place_words: Sequence[str],
        taught: Sequence[str] = (),
    ) -> None:
        self.trained, self.place_words = trained, set(place_words)
        self.verbs = {stem(verb): verb for verb in (*verbs, *trained_verbs)}
        self.trained_verbs = set(trained_verbs)
        self.taught = set(taught)
        self.rows_by_stem = {stem(phrase): row for phrase, row in trained.rows.items()}

    def is_new(self, name: str) -> bool:
        """Whether reading the predicate needs the text encoder."""
        if plain_form(name) in self.taught:
            return False
        phrase_stem = stem(self.trained.phrase(name))
        return phrase_stem not in self.rows_by_stem and phrase_stem not in self.verbs

    def __call__(self, name: str) -> Reading:
        """Read one predicate. A new one costs a pass of the text encoder."""
        phrase = self.trained.phrase(name)
        verb = self.verbs.get(stem(phrase), "")
        known = tuple(self.trained.rows)
        if plain_form(name) in self.taught:
            return Reading(self.trained.table.new_zeros(len(known)).float(), 0.0, "", False)
        row = self.trained.rows.get(phrase, self.rows_by_stem.get(stem(phrase)))
        if row is not None:
            weights = torch.eye(len(known), device=self.trained.table.device)[row]
            return Reading(weights, 0.0, verb, verb in self.trained_verbs)
        if verb:  # a default verb, which must not need the text encoder
            return Reading(self.trained.table.new_zeros(len(known)).float(), -8.0, verb, False)
        similarities = self.trained(known) @ self.trained((phrase,))[0]
        weights = (similarities / BLEND_TEMPERATURE).softmax(dim=0)
        first_word = phrase.partition(" ")[0]
        is_participle = re.fullmatch(r".+[^e]ed", first_word)  # "mounted on", but not "feed"
        if is_participle or first_word in self.place_words:
            return Reading(weights, 0.0, "", False)
        return Reading(weights, NEW_VERB_OFFSET, phrase, False)
