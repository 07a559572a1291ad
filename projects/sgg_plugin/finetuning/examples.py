"""The user's annotated photos, and which of their words to teach."""

import logging
import random
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from ..errors import InputError
from ..formats import Annotations
from ..graph import SceneGraph, Vocabulary
from ..graph.phrases import plain_form, stem

MIN_PHOTOS, MAX_PHOTOS = 5, 100  # of one word
MAX_WORDS = 50
HELD_BACK_SHARE = 0.2
MATCH_IOU, UNCLEAR_IOU = 0.5, 0.3  # with an annotated box; between them a box is not judged
OBJECT, PREDICATE = "object", "predicate"
_MAX_LISTED = 8


class Word(NamedTuple):
    """A name, and its `kind`: "object" or "predicate"."""

    kind: str
    name: str


@dataclass(eq=False)
class Example:
    """A photo and its annotations."""

    path: Path
    graph: SceneGraph

    @property
    def words(self) -> set[Word]:
        """Those that it shows."""
        return set(_words_of(self.graph))


@dataclass
class Lesson:
    """What to teach, and from which photos.

    Attributes:
        known, too_rare: the other names in the annotations, which are left alone.
    """

    words: list[Word]
    examples: list[Example]
    known: list[str]
    too_rare: list[str]

    def held_back(self) -> list[Example]:
        """A fifth of each word's photos, or fewer where they show other words too."""
        counts = Counter(word for example in self.examples for word in self._topics(example))
        room = {word: int(HELD_BACK_SHARE * count) for word, count in counts.items()}
        examples = []
        for example in self.examples:
            if all(room[word] for word in self._topics(example)):
                examples.append(example)
                room |= {word: room[word] - 1 for word in self._topics(example)}
        return examples

    def _topics(self, example: Example) -> set[Word] | set[None]:
        return example.words.intersection(self.words) or {None}


def find_examples(annotations: Annotations) -> list[Example]:
    """The images whose photos are at hand, in an order that does not depend on the file's."""
    examples, missing = [], []
    for graph in sorted(annotations.usable_graphs, key=lambda graph: graph.file_name):
        if graph.frame is not None:
            problem = "it annotates a video. Save the frames as photos, and annotate those"
            raise InputError(annotations.path, problem, graph.file_name)
        if path := annotations.image_path(graph):
            singles = graph if graph.is_crowd is None else graph.select_objects(~graph.is_crowd)
            examples.append(Example(path, singles))
        else:
            missing.append(graph.file_name)
    if missing:
        problem = f"{len(missing):,} of its photos were not found, such as {missing[0]!r}"
        if not examples:
            raise InputError(annotations.path, f"{problem}. Name their folder with --images")
        logging.getLogger(__name__).warning(f"{annotations.path}: {problem}. They are left out")
    random.Random(0).shuffle(examples)
    return examples


def plan_lesson(
    path: Path,
    examples: Sequence[Example],
    vocabulary: Vocabulary,
    synonyms: Mapping[str, str],
    names: Sequence[str] | None = None,
) -> Lesson:
    """Choose the words to teach: `names`, or else those that the model's `vocabulary` lacks.

    Args:
        path: the annotation file, for errors.
        synonyms: object names that the model reads as one of its own.
    """
    requested = {plain_form(name): name for name in names or ()}
    spellings = _spellings(examples, vocabulary, synonyms, set(requested))
    examples = [replace(x, graph=_respelled(x.graph, spellings)) for x in examples]
    counts = Counter(word for example in examples for word in example.words)
    known = {*(Word(OBJECT, x) for x in vocabulary.objects)}
    known |= {Word(PREDICATE, x) for x in vocabulary.predicates}
    if absent := requested.keys() - {plain_form(word.name) for word in counts}:
        raise InputError(path, f"none of its photos has the word {requested[min(absent)]!r}")
    new = [
        x for x in sorted(counts) if (plain_form(x.name) in requested if names else x not in known)
    ]
    words = [word for word in new if counts[word] >= MIN_PHOTOS]
    too_rare = [word for word in new if counts[word] < MIN_PHOTOS]
    others = sorted(
        {
            name if plain_form(name) == plain_form(written) else f"{written} (as {name})"
            for (kind, written), name in spellings.items()
            if Word(kind, name) in known and Word(kind, name) not in new
        }
    )

    if too_rare and (names or not words):
        word = max(too_rare, key=counts.__getitem__)
        raise InputError(
            path,
            f"{word.name!r} is in {counts[word]} of its photos, and a word needs {MIN_PHOTOS}. "
            "Annotate more; 30 work well",
        )
    if not counts:
        raise InputError(path, "it has no annotated photo to learn from")
    if not words:
        raise InputError(
            path,
            f"the model already knows all its words: {listed(others)}. To replace its idea of one "
            "by your examples, name it with --words",
        )
    if len(words) > MAX_WORDS:
        raise InputError(
            path,
            f"{len(words):,} new words are more than the limit of {MAX_WORDS}. Choose some with "
            "--words, or train a model on the file; docs/own-data.md shows how",
        )
    return Lesson(words, _at_most(examples, words), others, [word.name for word in too_rare])


def listed(names: Sequence[str]) -> str:
    """The first few names, for a message."""
    rest = f" and {len(names) - _MAX_LISTED:,} more" if len(names) > _MAX_LISTED else ""
    return ", ".join(names[:_MAX_LISTED]) + rest


def _words_of(graph: SceneGraph) -> Iterator[Word]:
    objects = (Word(OBJECT, name) for name in graph.labels if name)
    return chain(objects, (Word(PREDICATE, name) for name in graph.predicates if name))


def _spellings(
    examples: Sequence[Example],
    vocabulary: Vocabulary,
    synonyms: Mapping[str, str],
    requested: set[str],
) -> dict[Word, str]:
    """For each written name, the model's spelling, or else the file's most common one."""
    variants: dict[Word, Counter[str]] = defaultdict(Counter)
    for kind, name in chain.from_iterable(_words_of(example.graph) for example in examples):
        variants[Word(kind, plain_form(name))][name] += 1
    own = {Word(OBJECT, plain_form(name)): name for name in vocabulary.objects}
    own |= {Word(PREDICATE, plain_form(name)): name for name in vocabulary.predicates}
    by_stem = {stem(plain_form(name)): name for name in vocabulary.predicates}
    spellings: dict[Word, str] = {}
    for word, counts in variants.items():
        similar = synonyms.get(word.name) if word.kind == OBJECT else by_stem.get(stem(word.name))
        known = own.get(word) or (None if word.name in requested else similar)
        name = known or max(sorted(counts), key=counts.__getitem__)
        spellings |= {Word(word.kind, written): name for written in counts}
    return spellings


def _respelled(graph: SceneGraph, spellings: Mapping[Word, str]) -> SceneGraph:
    return replace(
        graph,
        labels=[spellings.get(Word(OBJECT, name), name) for name in graph.labels],
        predicates=[spellings.get(Word(PREDICATE, name), name) for name in graph.predicates],
    )


def _at_most(examples: Sequence[Example], words: Sequence[Word]) -> list[Example]:
    """Enough photos for each word, and as many with none, so that a large file takes no longer."""
    counts: Counter[Word | None] = Counter()
    kept = []
    for example in examples:
        topics = example.words.intersection(words) or [None]
        if min(counts[word] for word in topics) < MAX_PHOTOS:
            counts.update(topics)
            kept.append(example)
    return kept
