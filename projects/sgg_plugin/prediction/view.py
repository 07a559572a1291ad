"""The web page for a file or a folder of results."""

import logging
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import groupby, islice
from pathlib import Path
from typing import Any

from tqdm import tqdm

from ..errors import InputError
from ..files import Outputs, PathName
from ..formats import Annotations, read_annotations
from ..formats.lines import read_lines
from ..formats.photos import PhotoFinder
from ..formats.reading import GRAPHS_FILE, holds_lines, read_secondary
from ..images import load_photo, load_thumbnail
from ..terminal import printable
from ..visualization import PageEntry, write_page
from ..visualization.page import photo_side
from .mistakes import with_truth
from .prefetch import prefetch_map
from .run_record import RunRecord
from .video import read_frames

PAGE_FILE = "index.html"
PAGE_PRODUCER = "view"  # also when `predict` writes the page
MAX_PAGE_IMAGES = 5_000  # about 200 MB, past which browsers struggle


def view(
    results: PathName,
    output: PathName | None = None,
    *,
    truth: PathName | Annotations | None = None,
    protocol: str = "standard",
    k: int = 50,
    images: Sequence[PathName] = (),
    overwrite: bool = False,
    **read_options: Any,
) -> Path:
    """Write one self-contained page, and return its path.

    Args:
        results: a folder with `graphs.jsonl`, or graphs in any format.
        output: by default index.html in the folder, or the file's name with ".html".
        truth: annotations to show beside the predictions, each relation marked as hit or missed.
        protocol, k: the protocol of `evaluate`, and the cut-off, that decide what is a hit.
        images: folders of photos, where neither the run nor `truth` knows their place.
        overwrite: replace a file at `output` that is not an unchanged page of this command.
        read_options: as for `read_annotations`, to read `results` with.
    """
    results = Path(results)
    lines = results / GRAPHS_FILE if (results / GRAPHS_FILE).exists() else results
    page = Path(output or (results / PAGE_FILE if results.is_dir() else f"{results}.html"))
    if page.suffix.lower() not in (".html", ".htm"):
        raise InputError(page, "the page's name must end in .html")
    annotations = read_annotations(truth) if isinstance(truth, str | os.PathLike) else truth
    converted = None
    if lines == results and (read_options or not holds_lines(lines)):
        read = partial(read_secondary, dataset=annotations) if annotations else read_annotations
        converted = read(lines, images=images or None, **read_options)
    graphs = list(islice(converted.graphs if converted else read_lines(lines), MAX_PAGE_IMAGES + 1))
    notes = []
    if len(graphs) > MAX_PAGE_IMAGES:
        notes.append(f"The page has only the first {MAX_PAGE_IMAGES:,} images of {lines.name}.")
        graphs.pop()
    graphs.sort(key=lambda graph: (graph.file_name, graph.frame or 0))

    entries, legend = [PageEntry(graph) for graph in graphs], ""
    if annotations is not None:
        entries, caveats = with_truth(graphs, annotations, protocol, k)
        notes += caveats
    if any(entry.outcome for entry in entries):
        legend = f"A hit is among an image's best {k} predictions, under the {protocol} protocol."
    for note in notes:
        logging.getLogger(__name__).warning(printable(note))

    files = record.files if (record := RunRecord.read(lines.parent)) else {}
    recorded_paths = {name: Path(file.path) for name, file in files.items() if file.path}
    folders = converted.image_folders if converted else map(Path, images)
    finder = PhotoFinder(folders, {graph.file_name for graph in graphs})
    paths: dict[str, Path | None] = {}
    for entry in entries:
        name = entry.graph.file_name
        truth_photo = annotations.image_path(entry.truth) if annotations and entry.truth else None
        paths.setdefault(name, finder.find(name) or recorded_paths.get(name) or truth_photo)
    side = photo_side(len(entries))
    load = partial(_with_photo, paths=paths, side=side)
    loaded = prefetch_map(load, _with_frames(entries, paths), depth=8, threads=4)
    inputs = [lines, *(annotations.files if annotations else ()), *paths.values()]
    inputs += converted.files if converted else []
    with Outputs(page.parent, PAGE_PRODUCER, inputs, overwrite).writing(page) as scratch:
        progress = tqdm(loaded, "page", len(entries), leave=False, delay=2, disable=None)
        write_page(progress, scratch, notes, legend, side)
    return page


def _with_frames(entries: list[PageEntry], paths: dict[str, Path | None]) -> Iterator[PageEntry]:
    """The entries, with videos' frames loaded. Unlike photos, these can only be read in order."""
    for name, group in groupby(entries, lambda entry: entry.graph.file_name):
        file_entries, path = list(group), paths[name]
        if path and file_entries[0].graph.frame is not None:
            pending = {entry.graph.frame: entry for entry in file_entries}
            with suppress(InputError):
                for frame in islice(read_frames(path, pending.__contains__), len(pending)):
                    yield replace(pending.pop(frame.number), photo=frame.photo)
            file_entries = list(pending.values())
        yield from file_entries


def _with_photo(entry: PageEntry, paths: dict[str, Path | None], side: int) -> PageEntry:
    if (path := paths[entry.graph.file_name]) is None or entry.graph.frame is not None:
        return entry
    try:
        has_size = entry.graph.width and entry.graph.height
        photo = load_thumbnail(path, side) if has_size else load_photo(path)
    except InputError:  # the page says that the photo is missing
        return entry
    return replace(entry, photo=photo)
