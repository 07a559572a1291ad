"""The parts of the truth that get figures of their own: zero-shot, rare and novel relations."""

from collections import Counter
from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import TypeVar

import msgspec
import numpy as np

from ..errors import InputError
from ..files import PathName
from ..formats import Annotations
from ..formats.names import tidy
from ..graph import Vocabulary
from .truth import Graphs, Truth, graphs_of

Triplet = tuple[str, str, str]
ZeroShotSource = PathName | Iterable[Triplet]
NovelSource = PathName | Vocabulary
_Content = TypeVar("_Content")


class _NovelNames(msgspec.Struct):
    novel_objects: list[str] | None = None
    novel_predicates: list[str] | None = None


class Subsets:
    """Masks over the truth's rows, from the training set or from lists that override it.

    Attributes:
        zero_shot: the rows whose three names never occur together in training, if known.
        groups: the rows of "head", "body", "tail" and "zero-shot" and, where some names are
            novel, of "base", "novel-objects" and "novel-predicates". Empty groups are left out.
        predicate_groups: "head", "body" or "tail" for each predicate in the truth's rows.
        sources: where "zero_shot", "frequencies" and "novel" came from, or None.
    """

    def __init__(
        self,
        truth: Truth,
        train: Graphs | None,
        zero_shot: ZeroShotSource | None,
        novel: NovelSource | None,
    ) -> None:
        self._truth = truth
        self._trained: set[Triplet] = set()
        self._trained_objects: set[str] = set()
        self._frequencies: Counter[str] = Counter()
        for graph in graphs_of(train or ()):
            self._trained.update(graph.triplets())
            self._trained_objects.update(graph.labels)
            self._frequencies.update(graph.predicates)
        path = train.path if isinstance(train, Annotations) else None
        if train is not None and not self._trained:
            raise InputError(path or "the training set", "it has no relations")

        from_train = f"training set {path or 'in memory'}" if self._trained else None
        self.sources = {
            "zero_shot": _origin(zero_shot) or from_train,
            "frequencies": from_train or "the truth",
            "novel": _origin(novel) or from_train,
        }
        self.zero_shot = self._zero_shot_rows(zero_shot)
        self.predicate_groups = self._split_by_frequency()
        row_groups = np.array(list(self.predicate_groups.values()))[truth.columns.predicates]
        groups = {name: row_groups == name for name in ("head", "body", "tail")}
        if self.zero_shot is not None:
            groups["zero-shot"] = self.zero_shot
        groups |= self._novel_groups(novel)
        self.groups = {name: rows for name, rows in groups.items() if rows.any()}

    def _zero_shot_rows(self, source: ZeroShotSource | None) -> np.ndarray | None:
        if source is None and not self._trained:
            return None
        triplets, triplet_ids = self._truth.triplets
        if source is None:
            return np.array([triplet not in self._trained for triplet in triplets])[triplet_ids]
        if isinstance(source, str | PathLike):
            source = _read_json(source, list[Triplet], "a list of [subject, predicate, object]")
        listed = {tuple(map(tidy, triplet)) for triplet in source}
        return np.array([triplet in listed for triplet in triplets])[triplet_ids]

    def _split_by_frequency(self) -> dict[str, str]:
        names = self._truth.vocabulary.predicates
        in_truth = {names[id_]: len(rows) for id_, rows in self._truth.predicate_rows.items()}
        by_frequency = sorted(names, key=lambda name: (-self._frequencies[name], -in_truth[name]))
        thirds = {name: 3 * place // len(names) for place, name in enumerate(by_frequency)}
        return {name: ("head", "body", "tail")[thirds[name]] for name in names}

    def _novel_groups(self, source: NovelSource | None) -> dict[str, np.ndarray]:
        rows, names = self._truth.columns, self._truth.vocabulary
        if source is not None:
            novel = source if isinstance(source, Vocabulary) else read_novel_names(source)
            objects, predicates = set(novel.objects), set(novel.predicates)
        elif self._trained:
            objects = set(names.objects) - self._trained_objects
            predicates = set(names.predicates) - set(self._frequencies)
        else:
            return {}
        is_novel = np.array([name in objects for name in names.objects])[rows.labels]
        by_object = is_novel[rows.subjects] | is_novel[rows.objects]
        by_predicate = np.array([name in predicates for name in names.predicates])[rows.predicates]
        base = ~(by_object | by_predicate)
        if source is None and base.all():
            return {}
        return {"base": base, "novel-objects": by_object, "novel-predicates": by_predicate}


def _origin(source: object) -> str | None:
    if source is None:
        return None
    return f"file {source}" if isinstance(source, str | PathLike) else "list in memory"


def read_novel_names(path: PathName) -> Vocabulary:
    """The names that a JSON file holds out of training."""
    expected = 'an object with the lists "novel_objects" and "novel_predicates"'
    names = _read_json(path, _NovelNames, expected)
    if names.novel_objects is None and names.novel_predicates is None:
        raise InputError(path, f"expected {expected}")
    lists = names.novel_objects or [], names.novel_predicates or []
    return Vocabulary(*(set(map(tidy, words)) for words in lists))


def _read_json(path: PathName, type_: type[_Content], expected: str) -> _Content:
    try:
        return msgspec.json.decode(Path(path).read_text(encoding="utf-8-sig"), type=type_)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise InputError(path, f"expected {expected}, as JSON in UTF-8 ({error})") from None
