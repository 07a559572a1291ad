"""Converting annotations from any format to another."""

import os
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

from ..errors import SggError
from ..files import Outputs, PathName
from ..graph import Vocabulary
from . import graphml
from .annotations import Annotations
from .fields import count_fields
from .reading import formats, paused_garbage_collection, read_unchecked
from .sizes import repair_sizes
from .streams import unpacked_name
from .writing import has_numeric_ids, write_json

_FORMAT_OF_SUFFIX = {".csv": "table", ".tsv": "table", ".jsonl": "jsonl", ".graphml": "graphml"}
_FOREIGN_SUFFIXES = {
    *(".h5", ".hdf5", ".parquet", ".npz", ".pkl", ".xml", ".yaml", ".yml"),
    *(".zip", ".tar", ".bz2", ".xz", ".zst"),
}
_TWINS = "objects with another's label and box"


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
    path: PathName,
    output: PathName,
    to: str | None = None,
    *,
    overwrite: bool = False,
    **read_options: Any,
) -> Conversion:
    """Write an annotation file in another format.

    Args:
        output: a file, or a folder for "reldn". A name that ends in .gz is gzipped.
        to: "jsonl", "coco", "reldn", "label_studio", "table" or "graphml". By default "jsonl",
            or what the name's .csv, .tsv or .graphml promises.
        overwrite: also replace a file that the same conversion did not write, but no input.
        read_options: as for `read_annotations`.
    """
    output = Path(output)
    suffix = unpacked_name(output).suffix.lower()
    to = (to or _FORMAT_OF_SUFFIX.get(suffix, "jsonl")).lower().replace("-", "_")
    to = "table" if to == "csv" else to
    writers = {name: module for name, module in formats().items() if hasattr(module, "HOLDS")}
    writers["graphml"] = graphml
    if to not in writers:
        raise SggError(f"{to!r} cannot be written, only {', '.join(writers)}")
    if suffix in (".xlsx", ".xls", ".ods"):
        raise SggError(f"a workbook cannot be written; a spreadsheet opens {output.stem}.csv")
    if suffix in _FOREIGN_SUFFIXES or to != _FORMAT_OF_SUFFIX.get(suffix, to):
        raise SggError(
            f"the {to} format is not what the name {output.name} promises; choose another"
        )
    if output.is_dir() and to != "reldn":
        raise SggError(f"{output} is a folder; name a file")

    annotations = read_unchecked(path, **read_options)
    for mixed in [problem for problem in annotations.problems if problem.kind == "several-splits"]:
        annotations.problems.remove(mixed)
        annotations.notes.append(f"all splits are written as one: the input {mixed.message}")
    annotations.accept(annotations.problems)
    if annotations.relative_boxes:  # no target format could say that they depend on the size
        annotations = repair_sizes(annotations)
    with paused_garbage_collection():
        _write(writers[to], annotations, output, read_options.get("split"), overwrite)
    return Conversion(annotations, to, _count_losses(annotations, writers[to]))


def _write(
    writer: ModuleType, annotations: Annotations, output: Path, split: str | None, overwrite: bool
) -> None:
    """Write the output's files, after checking that each of them may be written."""
    documents = writer.documents(annotations, output) if hasattr(writer, "documents") else {}
    targets = {}
    for path in documents or [output]:
        # The output may become the user's only copy, so only the same conversion replaces it.
        producer = f"convert {os.path.relpath(annotations.path, path.parent)} {split or 'all'}"
        if path.name in getattr(writer, "SHARED_FILES", ()):
            producer = "convert"
        targets[path] = Outputs(path.parent, producer, annotations.input_files(), overwrite)
        targets[path].check(path)
    for path, outputs in targets.items():
        with outputs.writing(path) as scratch:
            if documents:
                write_json(documents[path], scratch)
            else:
                writer.write(annotations, scratch)


def _count_losses(annotations: Annotations, writer: ModuleType) -> dict[str, int]:
    """How many of each thing the annotations have that a writer does not hold."""
    holds, reserved = writer.HOLDS, getattr(writer, "RESERVED_KEYS", {})
    counts: Counter[str] = Counter()
    image_ids = "numeric image ids" if has_numeric_ids(annotations) else "other image ids"
    for graph in annotations.graphs:
        counts["object scores"] += 0 if graph.object_scores is None else len(graph.labels)
        counts["relation scores"] += 0 if graph.relation_scores is None else len(graph.pairs)
        counts["crowd flags"] += 0 if graph.is_crowd is None else int(graph.is_crowd.sum())
        counts["region captions"] += len(graph.captions)
        counts["frame numbers"] += graph.frame is not None
        counts["frame times"] += graph.frame_seconds is not None
        counts[image_ids] += graph.image_id is not None
        for level, name, count in count_fields(graph):
            if level not in reserved or name in reserved[level]:
                counts["masks" if name == "segmentation" else f"{name!r} values of {level}s"] += (
                    count
                )
        if _TWINS not in holds:
            distinct = {*zip(graph.labels, map(tuple, graph.boxes.tolist()), strict=True)}
            counts[_TWINS] += len(graph.labels) - len(distinct)
    listed, used = annotations.vocabulary, Vocabulary.from_graphs(annotations.graphs)
    counts["category ids"] = len(annotations.category_ids)
    counts["unused names"] = len(listed.objects + listed.predicates) - len(
        used.objects + used.predicates
    )
    return {what: count for what, count in counts.items() if count and what not in holds}
