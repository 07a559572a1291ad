"""The web page for a file or a folder of results."""

import hashlib
import logging
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain, groupby, islice
from pathlib import Path

from tqdm import tqdm

from ..errors import InputError
from ..files import Outputs, PathName
from ..formats import Annotations, read_annotations
from ..formats.image_names import ImageIndex, image_name
from ..formats.lines import read_lines
from ..formats.photos import PhotoFinder
from ..graph import SceneGraph
from ..images import load_photo, load_thumbnail
from ..visualization import PageEntry, write_page
from ..visualization.page import THUMBNAIL_SIDE
from .prefetch import prefetch_map
from .run_record import RunRecord
from .video import read_frames

GRAPHS_FILE, PAGE_FILE = "graphs.jsonl", "index.html"
MAX_PAGE_IMAGES = 5_000  # about 200 MB, past which browsers struggle

# Release 0.1.0 kept no manifest. Its pages are known by the SHA-256 of all but their entries.
_V1_PAGE_DIGEST = "d88f2c80768c4c80d8e4b2866e9bff09cd0b7d7cfd786e939ef34ba4b57e1aae"
_V1_ENTRY_START = b'<script type="application/json" class="entry"'


def view(
    results: PathName,
    output: PathName | None = None,
    *,
    truth: PathName | Annotations | None = None,
    images: Sequence[PathName] = (),
    overwrite: bool = False,
) -> Path:
    """Write one self-contained page, and return its path.

    Args:
        results: a folder with `graphs.jsonl`, or a file of scene graph lines.
        output: by default index.html in the folder, or the file's name with ".html".
        truth: annotations to show beside the predictions.
        images: folders of photos, where neither the run nor `truth` knows their place.
        overwrite: replace a file at `output` that is not an unchanged page of this command.
    """
    results = Path(results)
    lines = results / GRAPHS_FILE if results.is_dir() else results
    page = Path(output or (results / PAGE_FILE if results.is_dir() else f"{results}.html"))
    if page.suffix.lower() not in (".html", ".htm"):
        raise InputError(page, "the page's name must end in .html")
    graphs = list(islice(read_lines(lines), MAX_PAGE_IMAGES + 1))
    note = ""
    if len(graphs) > MAX_PAGE_IMAGES:
        note = f"The page has only the first {MAX_PAGE_IMAGES:,} images of {lines.name}."
        logging.getLogger(__name__).warning(note)
        graphs.pop()
    graphs.sort(key=lambda graph: (graph.file_name, graph.frame or 0))

    annotations = read_annotations(truth) if isinstance(truth, str | os.PathLike) else truth
    entries = _with_truth(graphs, annotations)
    files = record.files if (record := RunRecord.read(lines.parent)) else {}
    recorded_paths = {name: Path(file.path) for name, file in files.items() if file.path}
    finder = PhotoFinder(map(Path, images), {graph.file_name for graph in graphs})

    def photo_of(entry: PageEntry) -> Path | None:
        name = entry.graph.file_name
        truth_photo = annotations.image_path(entry.truth) if annotations and entry.truth else None
        return finder.find(name) or recorded_paths.get(name) or truth_photo

    loaded = prefetch_map(_with_photo, _with_frames(entries, photo_of), depth=8, threads=4)
    inputs = chain([lines], annotations.files if annotations else (), map(photo_of, entries))
    with page_outputs(page, inputs, overwrite).writing(page) as scratch:
        progress = tqdm(loaded, "page", len(entries), leave=False, delay=2, disable=None)
        write_page(progress, scratch, note)
    return page


def page_outputs(
    page: Path,
    inputs: Iterable[Path | None],
    overwrite: bool = False,
    remedy: str = "Choose another --output, or pass --overwrite to replace it",
) -> Outputs:
    """The guard through which a page is written or deleted."""
    outputs = Outputs(page.parent, "view", inputs, overwrite, remedy)
    if page.is_file() and page not in outputs.paths():
        with page.open("rb") as file:
            template = b"".join(line for line in file if not line.startswith(_V1_ENTRY_START))
        if hashlib.sha256(template).hexdigest() == _V1_PAGE_DIGEST:
            outputs.record(page)
    return outputs


def _with_truth(graphs: list[SceneGraph], annotations: Annotations | None) -> list[PageEntry]:
    if annotations is None:
        return [PageEntry(graph) for graph in graphs]
    index = ImageIndex(map(image_name, annotations.graphs))
    positions = [index.find(image_name(graph)) for graph in graphs]
    if graphs and all(position is None for position in positions):
        problem = f"it has none of the predicted images, such as {graphs[0].file_name!r}"
        raise InputError(annotations.path, problem)
    return [
        PageEntry(graph, truth=None if position is None else annotations.graphs[position])
        for graph, position in zip(graphs, positions, strict=True)
    ]


def _with_frames(
    entries: list[PageEntry], photo_of: Callable[[PageEntry], Path | None]
) -> Iterator[tuple[PageEntry, Path | None]]:
    """Each entry with its photo's path, or with its frame loaded: videos are read in order."""
    for _, group in groupby(entries, lambda entry: entry.graph.file_name):
        file_entries = list(group)
        path = photo_of(file_entries[0])
        if file_entries[0].graph.frame is None:
            yield from ((entry, path) for entry in file_entries)
            continue
        pending = {entry.graph.frame: entry for entry in file_entries}
        with suppress(InputError):
            for number, photo in read_frames(path, pending.__contains__) if path else ():
                yield replace(pending.pop(number), photo=photo), None
                if not pending:
                    break
        yield from ((entry, None) for entry in pending.values())


def _with_photo(entry_and_path: tuple[PageEntry, Path | None]) -> PageEntry:
    entry, path = entry_and_path
    if path is None:
        return entry
    try:
        has_size = entry.graph.width and entry.graph.height
        photo = load_thumbnail(path, THUMBNAIL_SIDE) if has_size else load_photo(path)
    except InputError:  # the page says that the photo is missing
        return entry
    return replace(entry, photo=photo)
