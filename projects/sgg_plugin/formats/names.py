"""Tidying and narrowing the names of annotations that have been read."""

import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import lru_cache
from itertools import chain

from ..graph import Vocabulary
from .annotations import Annotations, Problem

_PLACEHOLDERS = {"background", "bg", "no relation", "no_relation", "none"}


def tidy_names(annotations: Annotations) -> None:
    """Even out spaces and Unicode forms, and make the vocabulary cover the names in use."""
    used = Vocabulary.from_graphs(annotations.graphs)
    listed = annotations.vocabulary
    lists = (
        _without_placeholder(listed.objects, used.objects),
        _without_placeholder(listed.predicates, used.predicates),
    )
    annotations.name_lists = Vocabulary(*(dict.fromkeys(map(tidy, names)) for names in lists))
    objects, predicates = lists[0] + used.objects, lists[1] + used.predicates
    changes = {name: tidy(name) for name in objects + predicates if tidy(name) != name}
    for written, name in changes.items():
        annotations.problems.append(
            Problem("untidy-name", f"name {written!r}", f"it is read as {name!r}")
        )
    for graph in annotations.graphs if changes else []:
        graph.labels = [changes.get(name, name) for name in graph.labels]
        graph.predicates = [changes.get(name, name) for name in graph.predicates]
    annotations.category_ids = {tidy(name): n for name, n in annotations.category_ids.items()}
    annotations.vocabulary = Vocabulary(
        _in_order(objects, listed.objects), _in_order(predicates, listed.predicates)
    )


@lru_cache(maxsize=2**16)
def tidy(name: str) -> str:
    """The name with single spaces, in Unicode's composed form."""
    return unicodedata.normalize("NFC", " ".join(name.split()))


def keep_frequent(
    annotations: Annotations, objects: int | None, predicates: int | None
) -> Annotations:
    """Keep the most frequent object names, then the most frequent predicates among them."""
    graphs, vocabulary = annotations.graphs, annotations.vocabulary
    kept_objects = _most_frequent((graph.labels for graph in graphs), objects)
    graphs = [graph.select_objects([*map(kept_objects, graph.labels)]) for graph in graphs]
    kept_predicates = _most_frequent((graph.predicates for graph in graphs), predicates)
    graphs = [graph.select_relations([*map(kept_predicates, graph.predicates)]) for graph in graphs]
    changes = list(zip(annotations.graphs, graphs, strict=True))
    note = (
        f"{sum(len(old.labels) - len(new.labels) for old, new in changes):,} objects and "
        f"{sum(len(old.pairs) - len(new.pairs) for old, new in changes):,} relations "
        "with rarer names are left out"
    )
    vocabulary = Vocabulary(
        filter(kept_objects, vocabulary.objects), filter(kept_predicates, vocabulary.predicates)
    )
    notes = [*annotations.notes, note]
    return replace(annotations, graphs=graphs, vocabulary=vocabulary, notes=notes)


def _most_frequent(names: Iterable[list[str]], limit: int | None) -> Callable[[str], bool]:
    if limit is None:
        return lambda _: True
    counts = Counter(chain.from_iterable(names))
    return set(sorted(counts, key=lambda name: (-counts[name], name))[:limit]).__contains__


def _without_placeholder(listed: tuple[str, ...], used: tuple[str, ...]) -> tuple[str, ...]:
    """The list without a first name such as "background", unless an annotation uses it."""
    if listed and listed[0].strip(" _").lower() in _PLACEHOLDERS and listed[0] not in used:
        return listed[1:]
    return listed


def _in_order(names: Iterable[str], listed: tuple[str, ...]) -> Iterable[str]:
    tidied = dict.fromkeys(map(tidy, names))
    return tidied if listed else sorted(tidied)
