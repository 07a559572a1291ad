"""What a reader returns."""

import logging
import os
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from ..errors import InputError
from ..graph import SceneGraph, Vocabulary
from .photos import PhotoFinder, read_header


@dataclass(frozen=True, slots=True)
class Problem:
    """A fault in an annotation file.

    Attributes:
        kind: a short name that faults of one sort share, such as "dangling-end".
        record: where in the file it is, or "" if it concerns the whole file.
        count: how many annotations or images it covers.
        fatal: whether results from the file would be wrong, so that only `inspect` accepts it.
    """

    kind: str
    record: str
    message: str
    count: int = 1
    fatal: bool = False

    def __str__(self) -> str:
        return f"{self.record}: {self.message}" if self.record else self.message


@dataclass
class Annotations:
    """The content of an annotation file.

    Attributes:
        vocabulary: the file's own name lists in their order, or else the names in use.
        name_lists: those lists whole, as ids count in them. They are empty if the file has none.
        image_folders: where the graphs' `file_name`s may lie, in the order to try.
        problems: each fault that made the reader leave out or change something.
        notes: what else the reader decided or did not read.
        category_ids: the number that a COCO file gives each object name.
        relative_boxes: whether the format stores boxes as shares of the image's size.
        box_orders: those that the boxes may be in, where a format leaves that to the file.
        box_units: the units of the file's boxes, if the user stated them or all are fractions.
        files: the file, its companions, and the others that were read with it.
        excluded: the graphs that the option `exclude` left out.
        unusable: the images whose photos `repair_sizes` could not read or fit to their boxes.
            No model is given them, but a score still counts them.
    """

    path: Path
    format: str
    graphs: list[SceneGraph] = field(repr=False)
    vocabulary: Vocabulary = field(repr=False)
    image_folders: list[Path] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list, repr=False)
    notes: list[str] = field(default_factory=list)
    category_ids: dict[str, int] = field(default_factory=dict, repr=False)
    relative_boxes: bool = False
    files: list[Path] = field(default_factory=list, repr=False)
    unusable: set[str] = field(default_factory=set, repr=False)
    box_units: str | None = None
    excluded: list[SceneGraph] = field(default_factory=list, repr=False)
    name_lists: Vocabulary = field(default_factory=Vocabulary, repr=False)
    box_orders: tuple[str, ...] = field(default=(), repr=False)

    @property
    def usable_graphs(self) -> list[SceneGraph]:
        """The graphs that are not `unusable`."""
        return [graph for graph in self.graphs if graph.file_name not in self.unusable]

    def image_path(self, graph: SceneGraph) -> Path | None:
        """The graph's photo, even if its extension or letter case differs on disk."""
        return self._photos.find(graph.file_name)

    def input_files(self) -> Iterator[Path]:
        """What no command may write to: the `files`, the photos, and the folders of photos.

        The folders stand for the photos that were not read, such as another split's.
        """
        parts = self, replace(self, graphs=self.excluded)
        photos = [path for part in parts for path in map(part.image_path, part.graphs) if path]
        yield from (*self.files, *photos, *{photo.parent for photo in photos})
        for folder in set(self.image_folders) - {Path(os.path.abspath(self.path)).parent}:
            yield from (folder, *folder.glob("*/"))

    def photo_size(self, graph: SceneGraph) -> tuple[int, int] | None:
        """The upright (width, height) of the graph's photo, or None if it cannot be had."""
        try:
            return read_header(photo).size if (photo := self.image_path(graph)) else None
        except InputError:  # `repair_sizes` reports unreadable photos
            return None

    def accept(self, problems: list[Problem]) -> None:
        """Raise the first fatal one of these problems of the file, or else log them."""
        for problem in problems:
            if problem.fatal:
                with taken_for(self.format):
                    raise InputError(self.path, problem.message, problem.record or None)
        if problems:
            counts = ", ".join(f"{n:,} {kind}" for kind, n in count_by_kind(problems).items())
            logging.getLogger(__name__).warning(
                f"{self.path} has problems ({counts}); `sgg inspect` lists them. "
                f"First: {problems[0]}"
            )

    @cached_property
    def _photos(self) -> PhotoFinder:
        return PhotoFinder(self.image_folders, {graph.file_name for graph in self.graphs})


@contextmanager
def taken_for(format: str) -> Iterator[None]:
    """Make each refusal of a file within the block say which format the file was taken for."""
    try:
        yield
    except InputError as error:
        remark = f" (the file was taken for the {format} format)" if format else ""
        problem = error.problem.removesuffix(remark) + remark
        raise InputError(error.path, problem, error.record) from None


def count_by_kind(problems: Iterable[Problem]) -> Counter[str]:
    """How many annotations or images each kind of problem covers."""
    counts: Counter[str] = Counter()
    for problem in problems:
        counts[problem.kind] += problem.count
    return counts
