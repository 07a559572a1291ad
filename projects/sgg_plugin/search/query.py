"""The language of `find`, and what a query picks out of one graph.

Names may have several words, so a query's words are split into subject, predicate and object in
every possible way. The graphs' own names then decide which of these readings apply.
"""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import lru_cache
from itertools import zip_longest
from typing import NamedTuple

import numpy as np

from ..errors import SggError
from ..formats.names import tidy
from ..graph import SceneGraph
from ..graph.phrases import stem

MAX_WORDS = 60
_ARTICLES = {"a", "an", "the"}
_NEGATIONS = {"not", "no", "without"}
_CONNECTORS = {"and", *_NEGATIONS}
_TOKEN = re.compile(r'(?:"[^"]*"|[^\s,"])+|,')

Keys = frozenset[str] | None  # the names that fit; None for any


@lru_cache(maxsize=2**16)
def label_key(name: str) -> str:
    """The name without letter case, underscores and articles."""
    words = tidy(name.replace("_", " ")).casefold().split()
    return " ".join([word for word in words if word not in _ARTICLES] or words)


@lru_cache(maxsize=2**16)
def predicate_key(name: str) -> str:
    """As `label_key`, and without the verb's ending."""
    return stem(label_key(name))


class Reading(NamedTuple):
    """One meaning of a condition's words. Unless `is_relation`, it asks for the subject alone."""

    subject: Keys = None
    predicate: Keys = None
    object: Keys = None
    is_relation: bool = True

    def is_possible(self, labels: Collection[str], predicates: Collection[str]) -> bool:
        """Whether these keys include each name that the reading needs."""
        return (
            (self.predicate is None or not self.predicate.isdisjoint(predicates))
            and (self.subject is None or not self.subject.isdisjoint(labels))
            and (self.object is None or not self.object.isdisjoint(labels))
        )


class Evidence(NamedTuple):
    """The rows of a graph that answer a query. The score is the lowest among them."""

    score: float
    objects: tuple[int, ...] = ()
    relations: tuple[int, ...] = ()

    def joined(self, other: "Evidence") -> "Evidence":
        score = min(self.score, other.score)
        return Evidence(score, self.objects + other.objects, self.relations + other.relations)


class Answer(NamedTuple):
    """One way in which a graph fits a query. `first` is the part for the query's first words."""

    first: Evidence
    evidence: Evidence

    def joined(self, other: Evidence) -> "Answer":
        return Answer(self.first, self.evidence.joined(other))


class _KeyedGraph:
    """A graph's names as keys, without the objects and relations below `min_score`."""

    def __init__(self, graph: SceneGraph, min_score: float) -> None:
        self.labels = list(map(label_key, graph.labels))
        self.predicates = list(map(predicate_key, graph.predicates))
        self.graph, self.min_score = graph, min_score

    def evidence(self, reading: Reading) -> Iterator[tuple[int, Evidence]]:
        """Each object or relation that fits, with its subject's row."""
        subjects, predicates, objects, is_relation = reading
        if not is_relation:
            for row, label in enumerate(self.labels):
                fits = subjects is None or label in subjects
                if fits and (score := _score(self.graph.object_scores, row)) >= self.min_score:
                    yield row, Evidence(score, objects=(row,))
            return
        for row, predicate in enumerate(self.predicates):
            if predicates is None or predicate in predicates:
                subject, object_ = self.graph.pairs[row].tolist()
                if (
                    (subjects is None or self.labels[subject] in subjects)
                    and (objects is None or self.labels[object_] in objects)
                    and (score := _score(self.graph.relation_scores, row)) >= self.min_score
                ):
                    yield subject, Evidence(score, relations=(row,))


class Condition(NamedTuple):
    """Something that a subject is or does, or if `is_negated`, does not."""

    words: list[str]
    readings: list[Reading]
    is_negated: bool

    def is_possible(self, labels: Collection[str], predicates: Collection[str]) -> bool:
        """Whether any reading can be made of these keys."""
        return any(reading.is_possible(labels, predicates) for reading in self.readings)

    def evidence(self, graph: _KeyedGraph) -> list[tuple[int, Evidence]]:
        """Each object or relation that fits, with its subject's row."""
        return [
            fit
            for reading in self.readings
            if reading.is_possible(graph.labels, graph.predicates)
            for fit in graph.evidence(reading)
        ]


class _Clause(NamedTuple):
    """The conditions on one subject. If `is_negated`, the image must have no such subject."""

    conditions: list[Condition]
    is_negated: bool

    def answers(self, graph: _KeyedGraph) -> list[Answer]:
        """One for each fit of the first condition whose subject meets the others."""
        fits = [(row, Answer(first, first)) for row, first in self.conditions[0].evidence(graph)]
        for condition in self.conditions[1:] if fits else ():
            best = dict(sorted(condition.evidence(graph), key=lambda fit: fit[1].score))
            fits = [
                (row, answer if condition.is_negated else answer.joined(best[row]))
                for row, answer in fits
                if (row in best) != condition.is_negated
            ]
        return [answer for _, answer in fits]


class Query:
    """A parsed query. docs/results.md describes the language."""

    def __init__(self, text: str) -> None:
        if text.count('"') % 2:
            raise SggError(f"a quotation mark is left open in the query {text!r}")
        words = _TOKEN.findall(re.sub(r"\s*\|\s*", "|", text.replace("`", " ").casefold()))
        if len(words) > MAX_WORDS:
            raise SggError(f"a query may have {MAX_WORDS} words, not {len(words):,}")
        groups: list[list[str]] = [[]]
        for word in words:
            if word == ",":
                groups.append([])
            else:
                groups[-1].append(word)
        self._clauses = [_clause(group, text) for group in groups]
        self.conditions = [part for clause in self._clauses for part in clause.conditions]

    def answers(self, graph: SceneGraph, min_score: float) -> list[Answer]:
        """One for each object or relation that fits the first words, with the best for the rest."""
        keyed = _KeyedGraph(graph, min_score)
        answers: list[Answer] = []
        for clause in self._clauses:
            if bool(fits := clause.answers(keyed)) == clause.is_negated:
                return []
            if answers and fits:
                best = max((fit.evidence for fit in fits), key=lambda evidence: evidence.score)
                answers = [answer.joined(best) for answer in answers]
            answers = answers or fits
        return answers or [Answer(Evidence(1.0), Evidence(1.0))]


def _score(scores: np.ndarray | None, row: int) -> float:
    return 1.0 if scores is None else scores.item(row)


def _clause(words: list[str], query: str) -> _Clause:
    words = [word for word in words if word not in _ARTICLES] or words
    is_negated = bool(words) and words[0] in _NEGATIONS
    parts: list[tuple[list[str], list[str]]] = [([], [])]  # the connectors, and the words after
    for word, following in zip_longest(words[is_negated:], words[is_negated + 1 :]):
        if word in _CONNECTORS or (word, following) == ("with", "no"):
            if parts[-1][1] or len(parts) == 1:
                parts.append(([], []))
            parts[-1][0].append(word)
        else:
            parts[-1][1].append(word)
    if any(not names or _count_negations(links) > 1 for links, names in parts):
        raise SggError(
            f"cannot read the query {query!r}. Write one such as 'person riding * not wearing "
            """helmet', and put a name that holds and, no, not or without in "double quotes\""""
        )
    conditions = [Condition(parts[0][1], list(_subject_readings(parts[0][1])), False)]
    for connectors, names in parts[1:]:
        readings = list(_relation_readings(None, names))
        if "no" in connectors or "without" in connectors:  # "without watch" is not about watching
            readings[0] = Reading(object=_keys(names, label_key))
        conditions.append(Condition(names, readings, _count_negations(connectors) == 1))
    return _Clause(conditions, is_negated)


def _count_negations(words: list[str]) -> int:
    return sum(word in _NEGATIONS for word in words)


def _subject_readings(words: list[str]) -> Iterator[Reading]:
    yield Reading(_keys(words, label_key), is_relation=False)
    for end in range(1, len(words)):
        yield from _relation_readings(_keys(words[:end], label_key), words[end:])


def _relation_readings(subject: Keys, words: list[str]) -> Iterator[Reading]:
    """The first reading takes all the words for the predicate."""
    yield Reading(subject, _keys(words, predicate_key))
    for end in range(1, len(words)):
        yield Reading(subject, _keys(words[:end], predicate_key), _keys(words[end:], label_key))


def _keys(words: Sequence[str], key: Callable[[str], str]) -> Keys:
    """Only a single word has alternatives, or "man riding horse|dog" would find every dog."""
    text = " ".join(words).replace('"', "")
    names = text.split("|") if len(words) == 1 else [text]
    return None if "*" in names else frozenset(map(key, names))
