"""Converting annotations from any format to another."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..errors import SggError
from ..graph import SceneGraph, Vocabulary
from .annotations import Annotations
from .reading import PathName, accepted, formats, paused_garbage_collection, read_as_found
from .sizes import repair_sizes
from .writing import has_numeric_ids


@dataclass
class Conversion:
    """What `convert` did.

    Attributes:
        losses: how many of each thing the target format cannot hold.
    """

    annotations: Annotations
    format: str
    losses: dict[str, int]


def convert(
    path: PathName, output: PathName, to: str | None = None, **read_options: Any
) -> Conversion:
    """Write an annotation file in another format.

    Args:
        output: a file, or a folder for "reldn".
        to: "jsonl", "coco", "reldn" or "table". By default "jsonl", or "table" for a .csv file.
        read_options: as for `read_annotations`.
    """
    output = Path(output)
    to = to or ("table" if output.suffix.lower() == ".csv" else "jsonl")
    to = {"csv": "table"}.get(to.lower(), to.lower())
    writers = {name: module for name, module in formats().items() if hasattr(module, "write")}
    if to not in writers:
        raise SggError(f"{to!r} cannot be written, only {', '.join(writers)}")
    if output.suffix.lower() in (".xlsx", ".xls", ".ods"):
        raise SggError(f"a workbook cannot be written; a spreadsheet opens {output.stem}.csv")
    if output.is_dir() and to != "reldn":
        raise SggError(f"{output} is a folder; name a file")

    annotations = read_as_found(path, **read_options)
    for mixed in [each for each in annotations.problems if each.kind == "several-splits"]:
        annotations.problems.remove(mixed)
        annotations.notes.append(f"all splits are written as one: the input {mixed.message}")
    accepted(annotations)
    if annotations.relative_boxes:  # no target format could say that they depend on the size
        annotations = repair_sizes(annotations)
    if output.is_file() and any(os.path.samefile(output, each) for each in annotations.files):
        raise SggError(f"{output} is part of the input; name another file")
    with paused_garbage_collection():
        writers[to].write(annotations, output)
    counts = {
        what: count(annotations)
        for what, count in _FEATURES.items()
        if what not in writers[to].HOLDS
    }
    return Conversion(annotations, to, {what: count for what, count in counts.items() if count})


def _total(count: Callable[[SceneGraph], Any]) -> Callable[[Annotations], int]:
    return lambda annotations: int(sum(map(count, annotations.graphs)))


def _unused_names(annotations: Annotations) -> int:
    listed, used = annotations.vocabulary, Vocabulary.from_graphs(annotations.graphs)
    return len(listed.objects + listed.predicates) - len(used.objects + used.predicates)


def _twins(graph: SceneGraph) -> int:
    return len(graph.labels) - len(
        {*zip(graph.labels, map(tuple, graph.boxes.tolist()), strict=True)}
    )


_image_ids = _total(lambda graph: graph.image_id is not None)

# What annotations may have besides sizes, boxes, labels and relations, and how to count it.
# A writer's HOLDS names those that it keeps.
_FEATURES: dict[str, Callable[[Annotations], int]] = {
    "object scores": _total(lambda g: 0 if g.object_scores is None else len(g.labels)),
    "relation scores": _total(lambda g: 0 if g.relation_scores is None else len(g.pairs)),
    "crowd flags": _total(lambda g: 0 if g.is_crowd is None else g.is_crowd.sum()),
    "region captions": _total(lambda g: len(g.captions)),
    "frame numbers": _total(lambda g: g.frame is not None),
    "numeric image ids": lambda each: _image_ids(each) if has_numeric_ids(each) else 0,
    "other image ids": lambda each: 0 if has_numeric_ids(each) else _image_ids(each),
    "category ids": lambda each: len(each.category_ids),
    "unused names": _unused_names,
    "objects with another's label and box": _total(_twins),
}
