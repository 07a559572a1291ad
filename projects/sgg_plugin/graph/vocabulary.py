"""The names that class and predicate ids stand for."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from ..errors import SggError
from ..limits import MAX_NAMES
from .scene_graph import SceneGraph


@dataclass(frozen=True, init=False)
class Vocabulary:
    """Object and predicate names. An id is a position; neither list has a background entry."""

    objects: tuple[str, ...]
    predicates: tuple[str, ...]

    def __init__(self, objects: Iterable[str] = (), predicates: Iterable[str] = ()) -> None:
        object.__setattr__(self, "objects", _checked(objects, "object"))
        object.__setattr__(self, "predicates", _checked(predicates, "predicate"))

    @classmethod
    def from_graphs(cls, graphs: Iterable[SceneGraph]) -> "Vocabulary":
        """The names that the graphs use, sorted, so that ids do not depend on the file's order."""
        objects: set[str] = set()
        predicates: set[str] = set()
        for graph in graphs:
            objects.update(graph.labels)
            predicates.update(graph.predicates)
        return cls(sorted(objects), sorted(predicates))

    @cached_property
    def object_ids(self) -> dict[str, int]:
        """Each object name's id."""
        return {name: position for position, name in enumerate(self.objects)}

    @cached_property
    def predicate_ids(self) -> dict[str, int]:
        """Each predicate's id."""
        return {name: position for position, name in enumerate(self.predicates)}

    def __or__(self, other: "Vocabulary") -> "Vocabulary":
        """These names with their ids, followed by the other's new ones."""
        return Vocabulary(
            dict.fromkeys(self.objects + other.objects),
            dict.fromkeys(self.predicates + other.predicates),
        )

    def __sub__(self, other: "Vocabulary") -> "Vocabulary":
        """The names that the other lacks."""
        return Vocabulary(
            (name for name in self.objects if name not in other.object_ids),
            (name for name in self.predicates if name not in other.predicate_ids),
        )


def _checked(names: Iterable[str], kind: str) -> tuple[str, ...]:
    names = tuple(names)
    if len(names) > MAX_NAMES:
        raise SggError(f"{len(names):,} {kind} names are more than the limit of {MAX_NAMES:,}")
    if len(set(names)) < len(names):
        [(repeated, _)] = Counter(names).most_common(1)
        raise SggError(f"the {kind} name {repeated!r} is listed more than once")
    return names
