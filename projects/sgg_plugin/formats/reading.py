"""Reading a file of any format."""

import gc
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from importlib import import_module
from inspect import signature
from itertools import chain
from pathlib import Path
from pkgutil import iter_modules
from types import ModuleType
from typing import Any

import numpy as np

from ..errors import InputError, SggError
from ..files import PathName
from ..graph import SceneGraph
from . import readers
from .annotations import Annotations, Problem, count_by_kind, taken_for
from .box_orders import BOX_ORDERS, infer_order, reorder, wrong_order
from .box_units import BOX_UNITS, convert_units, wrong_units
from .builder import option
from .image_names import same_photo_key
from .lines import read_lines
from .names import keep_frequent, tidy_names
from .other_keys import first_values, holds_relations
from .source import NOT_UTF8, Source

Graphs = PathName | Annotations | SceneGraph | Iterable[SceneGraph]

GRAPHS_FILE = "graphs.jsonl"  # in a folder of results
_LARGEST_NUMBER = 1e9
_NAME_THE_FILE = "is a folder; name the annotation file in it"


def read_annotations(path: PathName, format: str | None = None, **options: Any) -> Annotations:
    """Read an annotation file. Its problems are logged, and listed in the result.

    Args:
        format: the format's name, if the content does not tell it.
        options: those of `read_unchecked`.

    Raises:
        InputError: if the file cannot be read, or can be read in more than one way.
    """
    annotations = read_unchecked(path, format, **options)
    annotations.accept(annotations.problems)
    return annotations


def read_secondary(path: PathName, split: str | None = None, **options: Any) -> Annotations:
    """Read a file beside the main one, which alone gets the reading options and photos.

    Args:
        split: the one to take if the file holds several.
    """
    options = {"images": [], **options}
    annotations = read_unchecked(path, **options)
    if split and "several-splits" in count_by_kind(annotations.problems):
        annotations = read_unchecked(path, split=split, **options)
    for problem in annotations.problems:
        if problem.kind in ("several-splits", "box-order", "box-units"):
            advice = " in `sgg convert`, and name its output here"
            annotations.accept([replace(problem, message=problem.message + advice)])
    annotations.accept(annotations.problems)
    return annotations


def iterate_graphs(graphs: Graphs, **options: Any) -> Iterable[SceneGraph]:
    """The graphs of a folder of results or of a file in any format, or those in memory.

    Scene graph lines are streamed, unless there are `options` for `read_annotations`.
    """
    if isinstance(graphs, str | os.PathLike):
        path = Path(graphs, GRAPHS_FILE) if Path(graphs, GRAPHS_FILE).exists() else graphs
        if not options and holds_lines(path):
            return read_lines(path)
        graphs = read_annotations(path, **options)
    if isinstance(graphs, Annotations):
        return graphs.graphs
    return [graphs] if isinstance(graphs, SceneGraph) else graphs


def holds_lines(path: PathName) -> bool:
    """Whether `read_lines` can stream the file. A pipe, which cannot be looked into, has to."""
    if not os.path.isfile(path):
        return os.path.exists(path) and not os.path.isdir(path)
    source = Source(path)
    return not source.head or _possible_formats(source) == ["jsonl"]


def read_unchecked(
    path: PathName,
    format: str | None = None,
    *,
    images: PathName | Sequence[PathName] | None = None,
    exclude: PathName | Annotations | Sequence[PathName | Annotations] | None = None,
    dataset: PathName | Annotations | None = None,
    photo_folders: Sequence[Path] = (),
    top_objects: int | None = None,
    top_predicates: int | None = None,
    **options: Any,
) -> Annotations:
    """Read an annotation file, leaving even its fatal problems to the caller.

    Args:
        images: the folder or folders of the photos, if they are not beside the file. With an
            empty list, no photo is looked at.
        exclude: other annotations, whose images are left out of these.
        dataset: the annotations whose ids, names and sizes another tool's predictions leave out.
        photo_folders: further places of the photos, for formats whose boxes depend on them.
        top_objects, top_predicates: keep only this many of the most frequent names.
        options: `box_order`, `box_units`, and the format's own, such as `split`.
    """
    if any(count is not None and count < 1 for count in (top_objects, top_predicates)):
        raise SggError("the number of most frequent names to keep must be at least 1")
    with paused_garbage_collection():
        options = {name: value for name, value in options.items() if value is not None}
        folders = [Path(folder).absolute() for folder in _listed(images)]
        if isinstance(dataset, str | os.PathLike):
            dataset = read_secondary(dataset, "all")
        source = Source(path, None if images is None else folders, dataset)
        source.photo_folders = [str(folder.absolute()) for folder in photo_folders]
        format = format or _recognise(source)
        with taken_for(format):
            annotations = _read(source, format, options)
        for other in _listed(exclude):
            annotations = _without_images(annotations, other)
        if top_objects or top_predicates:
            annotations = keep_frequent(annotations, top_objects, top_predicates)
    return annotations


@cache
def formats() -> dict[str, ModuleType]:
    """The format modules by name."""
    names = [module.name for module in iter_modules(readers.__path__)]
    return {name: import_module(f"{readers.__name__}.{name}") for name in names}


@contextmanager
def paused_garbage_collection() -> Iterator[None]:
    """Pause the garbage collector, which would rescan millions of small acyclic objects."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _read(source: Source, name: str, options: dict[str, Any]) -> Annotations:
    if name not in formats():
        raise SggError(f"there is no format {name!r}, only {', '.join(formats())}")
    module = formats()[name]
    if source.is_folder and not hasattr(module, "READS_FOLDERS"):
        raise source.error(_NAME_THE_FILE)
    box_order = options.get("box_order")
    if box_order not in (None, *BOX_ORDERS):
        raise SggError(f"there is no box order {box_order!r}, only {', '.join(BOX_ORDERS)}")
    box_units = options.get("box_units")
    if box_units not in (None, *BOX_UNITS):
        raise SggError(f"there are no box units {box_units!r}, only {', '.join(BOX_UNITS)}")
    usual_order = getattr(module, "BOX_ORDER", None)
    if usual_order:
        options.pop("box_order", None)
    if usual_order or box_units == "pixels":
        options.pop("box_units", None)
    for unknown in options.keys() - list(signature(module.read).parameters)[1:]:
        raise InputError(source.path, f"its format has no use for {option(unknown)}")

    with np.errstate(all="ignore"):  # numbers that are not finite are refused below
        annotations: Annotations = module.read(source, **options)
    annotations.format, annotations.box_units = name, box_units
    try:
        tidy_names(annotations)
    except SggError as error:
        raise InputError(source.path, str(error)) from None
    _check_numbers(annotations)
    if usual_order and box_order:
        _reorder(annotations, usual_order, box_order)
    for graph in annotations.graphs:
        if not (graph.width and graph.height) and (size := annotations.photo_size(graph)):
            graph.width, graph.height = size
    convert_units(annotations)
    _scale_unit_images(annotations)
    if usual_order and not box_order:
        orders = annotations.box_orders or (usual_order,)
        order = orders[0] if len(orders) == 1 else infer_order(annotations, orders)
        _reorder(annotations, usual_order, order)
        if problem := wrong_order(annotations.graphs, order):
            annotations.problems.append(problem)
    annotations.problems += wrong_units(annotations, sizes_are_checked=False)
    if not any(graph.predicates for graph in annotations.graphs):
        _refuse_unread_relations(source, annotations)
    elif any(
        graph.predicates and graph.relation_scores is not None for graph in annotations.graphs
    ):
        for graph in annotations.graphs:  # predictions, whose empty graphs have no score to show it
            graph.relation_scores = graph.relation_scores if graph.predicates else np.empty(0)
    return annotations


def _reorder(annotations: Annotations, read_as: str, meant: str) -> None:
    for graph in annotations.graphs if meant != read_as else ():
        graph.boxes = reorder(graph.boxes, read_as, meant)


def _refuse_unread_relations(source: Source, annotations: Annotations) -> None:
    for key, value in chain(source.unread_values(), first_values(annotations.graphs)):
        if holds_relations(key, value):
            message = (
                f"no relation was read, but the key {key!r} seems to hold some; give them the key "
                "and layout that the format has for relations, or remove them"
            )
            annotations.problems.append(Problem("unread-relations", "", message, fatal=True))
            return


def _scale_unit_images(annotations: Annotations) -> None:
    """Scale each image of 1 x 1 to its photo. That size stands for an unknown one."""
    graphs, unscaled = annotations.graphs, 0
    for position, graph in enumerate(graphs):
        if (graph.width, graph.height) == (1, 1):
            if size := annotations.photo_size(graph):
                graphs[position] = graph.resized(*size)
            unscaled += size is None
    if unscaled and annotations.image_folders:
        message = (
            f"{unscaled:,} photos were not found, so their boxes stay between 0 and 1, in an image "
            f"of 1 x 1; name the photos' folder with {option('images')}"
        )
        annotations.problems.append(Problem("unknown-size", "", message, unscaled))


def _possible_formats(source: Source) -> list[str]:
    names = [
        name
        for name, module in formats().items()
        if (not source.is_folder or hasattr(module, "READS_FOLDERS")) and module.recognise(source)
    ]
    extended = {base for name in names for base in getattr(formats()[name], "EXTENDS", ())}
    return [name for name in names if name not in extended]


def _recognise(source: Source) -> str:
    if not (source.head or source.is_folder):
        raise source.error("the file is empty")
    names = _possible_formats(source)
    if len(names) == 1:
        return names[0]
    if names:
        raise source.error(f"could be {' or '.join(names)}; choose with {option('format')}")
    if source.is_folder:
        raise source.error(f"{_NAME_THE_FILE}, or a folder with a JSON or YOLO file an image")
    if source.is_torch:
        raise source.error("was saved by torch, but is no eval_results.pytorch")
    if re.match(rb"(\xff\xfe|\xfe\xff\0)[{\[]", source.head):  # JSON in UTF-16
        raise source.error(NOT_UTF8)
    if source.head.startswith((b"```", b"//", b"/*")):
        raise source.error("begins with a comment or a code fence, which JSON cannot; remove it")
    if source.is_archive:
        raise source.error(
            "is an archive, or a workbook in which no sheet has the columns subject, predicate and "
            "object. Unpack an archive; a gzip file is read if its name ends in .gz"
        )
    keys = sorted(source.keys if len(source.keys) < 10 else ()) + sorted(source.inner_keys)
    start = source.head[:60].decode(errors="replace")
    content = f"its keys include {', '.join(keys[:15])}" if keys else f"it begins {start!r}"
    raise source.error(
        f"is in no known annotation format: {content}. If it is meant to be one of "
        f"{', '.join(formats())}, name that with {option('format')} to see what it lacks"
    )


def _check_numbers(annotations: Annotations) -> None:
    def is_finite(graphs: list[SceneGraph]) -> bool:
        arrays = [numbers for graph in graphs for numbers in graph.numbers()]
        return not arrays or np.abs(np.concatenate(arrays, axis=None)).max() < _LARGEST_NUMBER

    for start in range(0, len(annotations.graphs), 1000):
        if not is_finite(graphs := annotations.graphs[start : start + 1000]):
            name = next(graph.file_name for graph in graphs if not is_finite([graph]))
            problem = "a coordinate or score is not a finite number of a possible size"
            raise InputError(annotations.path, problem, f"image {name!r}")


def _without_images(annotations: Annotations, other: PathName | Annotations) -> Annotations:
    if not isinstance(other, Annotations):
        other = read_secondary(other)
    keys = {same_photo_key(graph.file_name) for graph in other.graphs}
    kept: list[SceneGraph] = []
    excluded: list[SceneGraph] = []
    for graph in annotations.graphs:
        (excluded if same_photo_key(graph.file_name) in keys else kept).append(graph)
    return replace(
        annotations,
        graphs=kept,
        excluded=annotations.excluded + excluded,
        files=annotations.files + other.files,
        notes=[*annotations.notes, f"{len(excluded):,} images of {other.path.name} are left out"],
    )


def _listed(value: Any) -> list:
    if isinstance(value, str | os.PathLike | Annotations):
        return [value]
    return list(value or [])
