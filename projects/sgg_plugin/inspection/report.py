"""The statistics and problems of an annotation file."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

import msgspec

from ..files import PathName
from ..formats import Annotations, Problem
from ..formats.annotations import count_by_kind
from ..formats.fields import count_fields
from ..formats.reading import paused_garbage_collection, read_unchecked
from ..formats.sizes import check_sizes
from ..terminal import printable
from . import checks
from .similar_names import similar_names

_SHOWN_NAMES = 10
_SHOWN_PROBLEMS = 3
_BAR_LENGTH = 30


@dataclass
class Inspection:
    """The result of `inspect`. Printing it gives a summary, and `as_dict` gives everything.

    Attributes:
        annotations: as read, but with sizes and boxes brought into line with the photos.
        photos: how many of the images were found on disk.
        object_counts, predicate_counts: the uses of each name, most frequent first.
        field_counts: the number of values of each further field, such as "object attributes".
    """

    annotations: Annotations = field(repr=False)
    format: str
    images: int
    photos: int
    objects: int
    relations: int
    captions: int
    object_counts: dict[str, int] = field(repr=False)
    predicate_counts: dict[str, int] = field(repr=False)
    field_counts: dict[str, int] = field(repr=False)
    problems: list[Problem] = field(repr=False)
    notes: list[str]

    def as_dict(self) -> dict[str, Any]:
        """The report as plain data, ready for JSON."""
        plain = {name: value for name, value in vars(self).items() if name != "annotations"}
        problems = msgspec.to_builtins(self.problems)
        return plain | {"problem_counts": dict(count_by_kind(self.problems)), "problems": problems}

    def __str__(self) -> str:
        lines = [
            f"{self.annotations.path}: {self.format}",
            f"{self.images:,} images ({self.photos:,} found on disk), {self.objects:,} objects, "
            f"{self.relations:,} relations"
            + (f", {self.captions:,} captions" * bool(self.captions)),
            *(f"Further field: {name} ({count:,})" for name, count in self.field_counts.items()),
            *(f"Note: {note}" for note in self.notes),
            *_frequency_lines("object classes", self.object_counts),
            *_frequency_lines("predicates", self.predicate_counts),
            *_problem_lines(self.problems),
        ]
        return "\n".join(map(printable, lines))


def inspect(path: PathName, format: str | None = None, **read_options: Any) -> Inspection:
    """Count what an annotation file holds and list its problems. The photos may be absent.

    Args:
        format, read_options: as for `read_annotations`.
    """
    with paused_garbage_collection():
        annotations = read_unchecked(path, format, **read_options)
        graphs, vocabulary = annotations.graphs, annotations.vocabulary
        objects = _frequencies(vocabulary.objects, (graph.labels for graph in graphs))
        predicates = _frequencies(vocabulary.predicates, (graph.predicates for graph in graphs))
        absent = [graph for graph in graphs if annotations.image_path(graph) is None]
        repaired, size_problems = check_sizes(annotations)
        problems = [
            *annotations.problems,
            *checks.missing_photos(annotations, absent),
            *size_problems,
            *checks.repeated_images(graphs),
            *checks.bad_boxes(repaired.usable_graphs),
            *checks.bad_relations_and_repeats(graphs),
            *similar_names(objects, "object"),
            *similar_names(predicates, "predicate"),
        ]
    field_counts: Counter[str] = Counter()
    for level, name, count in chain.from_iterable(map(count_fields, graphs)):
        field_counts[f"{level} {name}"] += count
    return Inspection(
        repaired,
        annotations.format,
        images=len(graphs),
        photos=len(graphs) - len(absent),
        objects=sum(objects.values()),
        relations=sum(predicates.values()),
        captions=sum(len(graph.captions) for graph in graphs),
        object_counts=objects,
        predicate_counts=predicates,
        field_counts=dict(field_counts),
        problems=sorted(problems, key=lambda problem: not problem.fatal),
        notes=annotations.notes,
    )


def _frequencies(listed: Iterable[str], uses: Iterable[list[str]]) -> dict[str, int]:
    counts = Counter(dict.fromkeys(listed, 0))
    counts.update(chain.from_iterable(uses))
    return dict(counts.most_common())


def _frequency_lines(kind: str, counts: dict[str, int]) -> list[str]:
    if not (top := max(counts.values(), default=0)):
        return []
    values = list(counts.values())
    lines = [
        "",
        f"{len(counts):,} {kind} ({values.count(0):,} unused, {values.count(1):,} used once)",
    ]
    for name, count in list(counts.items())[:_SHOWN_NAMES]:
        bar = "#" * round(_BAR_LENGTH * count / top)
        lines.append(f"  {count:>9,}  {bar:<{_BAR_LENGTH}}  {name}")
    return lines


def _problem_lines(problems: list[Problem]) -> list[str]:
    if not problems:
        return ["", "No problems"]
    by_kind = defaultdict(list)
    for problem in problems:
        by_kind[problem.kind].append(problem)
    lines = ["", "Problems"]
    for kind, count in count_by_kind(problems).items():
        group = by_kind[kind]
        lines.append(
            f"  {kind}: {count:,}" + " (the file is refused until this is settled)" * group[0].fatal
        )
        lines += [f"    {problem}" for problem in group[:_SHOWN_PROBLEMS]]
        if len(group) > _SHOWN_PROBLEMS:
            lines.append(f"    and {len(group) - _SHOWN_PROBLEMS:,} more, which --json lists")
    return lines
