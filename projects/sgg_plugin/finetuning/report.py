"""What a model learned, and what that cost, on photos that it did not learn from."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from tabulate import tabulate

from ..graph import SceneGraph
from ..graph.boxes import iou
from ..terminal import printable, printable_lines
from .examples import MATCH_IOU, OBJECT, Word, listed

_LOW_RECALL = 0.6


@dataclass
class WordResult:
    """One taught word.

    Attributes:
        kind: "object" or "predicate".
        photos: those that it was taught from.
        found, held_back: the annotations that the short graph has at an IoU of 0.5, and all.
        extra: how often the held-back photos' graphs show it where it is not annotated.
        look_alikes: the share of everyday photos that pass for its examples. It hardly appears on
            any other. At 1, the examples have no look in common, and names and boxes decide.
    """

    name: str
    kind: str
    photos: int
    found: int
    held_back: int
    extra: int
    look_alikes: float


@dataclass
class FinetuneReport:
    """The result of `finetune`. The figures are of a trial without the held-back photos.

    Attributes:
        held_back: the number of those photos.
        old_triplets: how many the first model showed on them.
        lost_triplets: those of them that are no longer shown, by their names.
        known, too_rare: the annotations' other words, which were left alone.
    """

    folder: Path
    words: list[WordResult]
    held_back: int
    old_triplets: int
    lost_triplets: Counter[str]
    known: list[str] = field(default_factory=list)
    too_rare: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        rows = [
            (
                printable(x.name),
                x.kind,
                x.photos,
                f"{x.found} of {x.held_back}",
                x.extra,
                f"{x.look_alikes:.0%}",
            )
            for x in self.words
        ]
        headers = ["Word", "Kind", "Photos", "Found", "Extra", "Everyday photos alike"]
        kept = self.old_triplets - self.lost_triplets.total()
        lines = [
            f"Learned, by a trial on {self.held_back} held-back photos:",
            tabulate(rows, headers, disable_numparse=True),
            "",
            f"Cost: {kept} of the {self.old_triplets} triplets on those photos are still shown.",
        ]
        if lost := [f"{name} ({count})" for name, count in self.lost_triplets.most_common()]:
            lines.append(f"Replaced or lost: {listed(lost)}.")
        if self.known:
            lines.append(f"Already known, and unchanged: {listed(self.known)}.")
        if self.too_rare:
            lines.append(f"Not taught, for too few photos: {listed(self.too_rare)}.")
        if weak := [x.name for x in self.words if x.found < _LOW_RECALL * x.held_back]:
            lines.append(
                f"Often missed: {listed(weak)}. Add photos. A predicate also needs both its "
                "objects found, so teach a missed one too, with --words."
            )
        lines.append(f"Wrote {self.folder}, taught from all the photos.")
        return printable_lines("\n".join(lines))


def count_hits(word: Word, truth: SceneGraph, prediction: SceneGraph) -> tuple[int, int, int]:
    """A word's annotations that are found, all of them, and its predictions that match none."""
    is_match = _same_boxes(truth, prediction)
    if word.kind == OBJECT:
        rows, columns = (np.array(x.labels, str) == word.name for x in (truth, prediction))
    else:
        rows, columns = (np.array(x.predicates, str) == word.name for x in (truth, prediction))
        is_match = _same_pairs(is_match, truth, prediction)
    is_match = is_match[rows][:, columns]
    return int(is_match.any(axis=1).sum()), len(is_match), int((~is_match.any(axis=0)).sum())


def lost_triplets(before: SceneGraph, after: SceneGraph) -> Sequence[str]:
    """The triplets that `after` lacks, as text."""
    old, new = (np.array([" ".join(x) for x in graph.triplets()], str) for graph in (before, after))
    is_match = _same_pairs(_same_boxes(before, after), before, after) & (old[:, None] == new)
    return old[~is_match.any(axis=1)].tolist()


def _same_boxes(first: SceneGraph, second: SceneGraph) -> np.ndarray:
    return iou(first.boxes[:, None], second.boxes) >= MATCH_IOU


def _same_pairs(same_boxes: np.ndarray, first: SceneGraph, second: SceneGraph) -> np.ndarray:
    return same_boxes[first.pairs[:, None], second.pairs].all(axis=2)
