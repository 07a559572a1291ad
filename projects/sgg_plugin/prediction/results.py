"""A folder of results, which only ever holds those of one set of settings."""

import hashlib
import json
import logging
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from operator import attrgetter
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
from filelock import FileLock
from PIL import Image

from ..errors import InputError
from ..files import OutputError, Outputs, atomic_path
from ..formats.lines import encode_line, read_lines
from ..formats.reading import GRAPHS_FILE
from ..graph import SceneGraph
from ..graph.tracks import TRACK_ID
from ..search.spans import Span, write_spans
from ..visualization import draw_graph, to_dot, to_svg
from .rankings import StoredRankings
from .run_record import RunRecord
from .sources import PRODUCER, RESULT_FOLDERS, RUN_FILE, ImageSource
from .view import PAGE_FILE, PAGE_PRODUCER

DIAGRAM_WRITERS = {"dot": to_dot, "svg": to_svg}
SPANS_FILE = "spans.csv"

_MAX_NAME_BYTES = 200
_FILE_PATTERNS = ("pictures/{}.jpg", "diagrams/{}.dot", "diagrams/{}.svg", "features/{}.npz")
_ELSEWHERE = "Choose another --output"
_logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Extras:
    """What a run writes besides `graphs.jsonl`. `diagram` is "dot" or "svg"."""

    pictures: bool
    diagram: str | None
    features: bool
    html: bool
    video: bool


class ResultFolder:
    """One run's output folder. It is used in the order `claimed`, `resume`, `write`.

    `graphs.jsonl` grows by whole lines, and a graph's other files are written before its line.

    Args:
        sources: the run's inputs. The attribute holds copies, with their names in this folder.
        annotation_files: further inputs to protect.
        overwrite: delete the earlier results. It has no force in a folder that never had any.
    """

    def __init__(
        self,
        path: Path,
        extras: Extras,
        sources: list[ImageSource],
        annotation_files: Iterable[Path],
        overwrite: bool,
    ) -> None:
        self.path, self.extras, self.graphs_file = path, extras, path / GRAPHS_FILE
        distinct = {source.path or source.name: source for source in sources}  # inputs may overlap
        self.sources = [replace(source) for source in distinct.values()]
        inputs = [*annotation_files, *(source.path for source in sources)]
        self._has_record = (path / RUN_FILE).exists()
        self.overwrite = overwrite and self._has_record
        remedy = _ELSEWHERE + ", or pass --overwrite" * self._has_record
        self._outputs = Outputs(path, PRODUCER, inputs, self.overwrite, remedy)
        self._page = Outputs(path, PAGE_PRODUCER, inputs, self.overwrite, remedy)
        self._painters: dict[tuple, Any] = {}

    @contextmanager
    def claimed(self, settings: dict[str, Any]) -> Iterator[None]:
        """Keep other runs out. Raise `OutputError`, with nothing lost, if the folder is taken."""
        with self._outputs.locked():
            self._refuse_foreign_graphs()
            earlier = None if self.overwrite else RunRecord.read(self.path)
            if earlier and earlier.settings != settings:
                self._refuse_earlier_results(earlier.settings, settings)
                earlier = None
            self._record = earlier or RunRecord(settings)
            self._changed = self._record.register(self.sources)
            targets = self._check_targets()
            if earlier is None:
                self._clear(targets)
                RunRecord(settings).write(self.path)
                self._outputs.record(self.path / RUN_FILE, growing=True)
            yield

    def resume(self) -> Iterator[tuple[SceneGraph, Path | None]]:
        """Yield each reusable graph and its picture, mark it in `sources`, and drop stale ones."""
        by_name = {source.name: source for source in self.sources}
        listed = set(self._outputs.paths())
        stale: dict[str, set[int | None]] = defaultdict(set)
        stale_paths: list[Path] = []
        self._end_last_line()
        for graph in self._graphs():
            if source := by_name.get(graph.file_name):
                paths = self._paths(source.name, graph.frame, source.path is not None)
                is_complete = all(path in listed and path.exists() for path in paths.values())
                if is_complete and source.name not in self._changed:
                    source.finished_frames.add(graph.frame)
                    yield graph, paths.get("pictures")
                    continue
                for path in paths.values():
                    self._outputs.check(path)
                stale[source.name].add(graph.frame)
                if source.name in self._changed:
                    stem = _stem(source.name, graph.frame)
                    stale_paths += [self.path / pattern.format(stem) for pattern in _FILE_PATTERNS]
        videos = [by_name[name] for name in self._changed if by_name[name].is_video]
        folders = {self.rankings(video).folder for video in videos}
        stale_paths += [path for path in listed if path.parent in folders]
        stale_paths += [self.annotated_path(video) for video in videos]
        if stale:
            self._drop_graphs(stale)
        if not listed.isdisjoint(stale_paths):
            self._outputs.delete(stale_paths)
        if redone := self._changed & stale.keys():
            message = f"{len(redone):,} files have changed, such as {min(redone)}, and are redone."
            _logger.warning(message)
        self._record.write(self.path)  # last, or a changed file's old result could pass as new

    def write(self, graph: SceneGraph, photo: Image.Image | None) -> Path | None:
        """Add a graph and its other files, and return its picture's path."""
        paths = self._paths(graph.file_name, graph.frame, has_photo=photo is not None)
        if photo and self.extras.pictures:
            with self._outputs.writing(paths["pictures"]) as scratch:
                self._draw(photo, graph).save(scratch, quality=90, subsampling="4:4:4")
        if self.extras.diagram:
            with self._outputs.writing(paths["diagrams"]) as scratch:
                scratch.write_text(DIAGRAM_WRITERS[self.extras.diagram](graph), encoding="utf-8")
        if graph.object_features is not None and graph.relation_features is not None:
            with self._outputs.writing(paths["features"]) as scratch:
                np.savez(scratch, objects=graph.object_features, relations=graph.relation_features)
        line = encode_line(graph)
        self._outputs.record_line(self.graphs_file, line)
        with FileLock(self.path / ".sgg-append-lock"), self.graphs_file.open("ab") as file:
            end = file.tell()
            if os.write(file.fileno(), line) < len(line):
                file.truncate(end)
                raise InputError(self.graphs_file, "the disk is full; free some room and run again")
        return paths.get("pictures")

    def rankings(self, video: ImageSource) -> StoredRankings:
        """The model's output for a video's frames."""
        folder = (self.path / "rankings" / _stem(video.name, 0)).parent
        return StoredRankings(folder, self._outputs, self.extras.features)

    def annotated_path(self, video: ImageSource) -> Path:
        """Where a video's annotated copy goes."""
        return self.path / "annotated" / f"{_stem(video.name, None, '.mp4')}.mp4"

    def write_video(self, video: ImageSource, graphs: list[SceneGraph], is_stale: bool) -> Path:
        """Write a video's annotated copy, unless it has one that is not stale. Return its path."""
        from .annotated_video import write_annotated_video  # slow to import

        path = self.annotated_path(video)
        if video.path and (is_stale or not path.exists()):
            with self._outputs.writing(path) as scratch:
                write_annotated_video(video.path, graphs, scratch)
        return path

    def write_spans(self, spans: list[Span]) -> Path:
        """Write the table of spans, and return its path."""
        with self._outputs.writing(path := self.path / SPANS_FILE) as scratch:
            write_spans(spans, scratch)
        return path

    def video_graphs(self) -> dict[str, list[SceneGraph]]:
        """The graphs of all the folder's videos, also of earlier runs' inputs, in order of time."""
        videos: dict[str, list[SceneGraph]] = defaultdict(list)
        for graph in self._graphs():
            if graph.frame is not None:
                videos[graph.file_name].append(graph)
        return {name: sorted(graphs, key=attrgetter("frame")) for name, graphs in videos.items()}

    def _refuse_foreign_graphs(self) -> None:
        """The graphs are a run's only beside its record: `rm *` leaves the hidden manifest."""
        record = self.path / RUN_FILE
        # Release 0.1.0 kept no manifest, so it lists neither file.
        is_listed = self._outputs.owns(self.graphs_file) or not self._outputs.owns(record)
        if self.graphs_file.exists() and not (record.exists() and is_listed):
            raise OutputError(self.graphs_file, f"the file exists and is no run's. {_ELSEWHERE}")

    def _refuse_earlier_results(self, earlier: dict[str, Any], settings: dict[str, Any]) -> None:
        if self.graphs_file.exists() and self.graphs_file.stat().st_size > 0:
            keys = ", ".join(key for key in settings if earlier.get(key) != settings[key])
            raise OutputError(
                self.path,
                f"it has the results of a run with other settings ({keys}). "
                f"{_ELSEWHERE}, or pass --overwrite to delete them",
            )

    def _check_targets(self) -> set[Path]:
        """Check the places of all the files that new and changed inputs need, and return them."""
        self._outputs.check(self.graphs_file)
        if self.extras.html:
            self._page.check(self.path / PAGE_FILE)
        pictures = self.path / "pictures"
        if self.extras.pictures and pictures.is_dir():
            folders = {source.path.parent for source in self.sources if source.path}
            if any(folder.resolve().is_relative_to(pictures.resolve()) for folder in folders):
                problem = f"it holds inputs, so no picture is drawn there. {_ELSEWHERE}"
                raise OutputError(pictures, problem)
        targets: set[Path] = set()
        for source in self.sources:
            if source.has_tracks:
                targets.add(self.path / SPANS_FILE)
            if source.name in self._changed and source.is_video:
                firsts = list(self._paths(source.name, 0, has_photo=True).values())
                firsts += [self.rankings(source).path(0)] * source.is_tracked
                targets.update(
                    [self.annotated_path(source)] * (source.has_tracks and self.extras.video)
                )
                for first in firsts:
                    targets.update(first.parent.glob(f"{'[0-9]' * 6}{first.suffix}"))
            elif source.name in self._changed:
                for frame in source.boxes or [None]:
                    targets.update(
                        self._paths(source.name, frame, source.path is not None).values()
                    )
        for path in targets:
            self._outputs.check(path)
        return targets

    def _clear(self, targets: set[Path]) -> None:
        """Delete the earlier results, as far as the manifest lists them."""
        self.graphs_file.unlink(missing_ok=True)  # `_check_targets` has allowed it
        if self._has_record:
            self._page.delete([self.path / PAGE_FILE])
            self._outputs.delete(set(self._outputs.paths()) - {self.path / RUN_FILE})
            paths = [path for name in RESULT_FOLDERS for path in (self.path / name).rglob("*")]
            paths += [] if self.extras.html else [self.path / PAGE_FILE]
            if kept := [path for path in paths if path.is_file() and path not in targets]:
                _logger.warning(f"Kept {len(kept):,} files that may be yours, such as {min(kept)}.")

    def _drop_graphs(self, frames: dict[str, set[int | None]]) -> None:
        """Remove the lines of these frames, by file name, unless the user has edited any line."""
        if not self._outputs.owns_lines(self.graphs_file):
            problem = f"it has been edited, and doing {min(frames)} again would lose that"
            raise OutputError(self.graphs_file, f"{problem}. {_ELSEWHERE}, or pass --overwrite")
        with (
            atomic_path(self.graphs_file) as scratch,
            self.graphs_file.open("rb") as lines,
            scratch.open("wb") as kept,
        ):
            for line, graph in zip(lines, self._graphs(), strict=True):
                if graph.frame not in frames.get(graph.file_name, ()):
                    kept.write(line)

    def _draw(self, photo: Image.Image, graph: SceneGraph) -> Image.Image:
        """A tracked frame is drawn as in the annotated video, which is also much quicker."""
        if graph.frame is None or TRACK_ID not in graph.object_fields:
            return draw_graph(photo, graph)
        from ..visualization.frame_painter import FramePainter  # slow to import

        # One painter a video, since labels that stay in place need no search for one.
        if (key := (graph.file_name, photo.size)) not in self._painters:
            self._painters = {key: FramePainter(photo.size)}
        return self._painters[key].picture(photo, graph)

    def _graphs(self) -> Iterator[SceneGraph]:
        return read_lines(self.graphs_file) if self.graphs_file.exists() else iter(())

    def _end_last_line(self) -> None:
        """Drop the half line that a power cut leaves, or end one that an editor left open."""
        if not self.graphs_file.exists():
            return
        with self.graphs_file.open("rb+") as file:
            if last_line := b"".join(line for line in file if not line.endswith(b"\n")):
                try:
                    json.loads(last_line)
                    file.write(b"\n")
                except (ValueError, RecursionError):
                    if last_line.startswith((b"{", b"\0")):  # other text is not a run's
                        file.truncate(file.tell() - len(last_line))

    def _paths(self, name: str, frame: int | None, has_photo: bool) -> dict[str, Path]:
        """The files that this run writes for an image, by subfolder."""
        suffixes = {
            "pictures": self.extras.pictures and has_photo and ".jpg",
            "diagrams": self.extras.diagram and f".{self.extras.diagram}",
            "features": self.extras.features and ".npz",
        }
        stem = _stem(name, frame)
        return {kind: self.path / kind / f"{stem}{end}" for kind, end in suffixes.items() if end}


def _stem(file_name: str, frame: int | None, usual_suffix: str = ".jpg") -> str:
    """A relative path of its own for each image, whatever the annotations call it.

    With a suffix, "a.jpg" gives "a.svg", "a.png" "a.png.svg", and "a.mp4" "a.mp4/000000.svg".
    """
    parts = PurePosixPath(file_name.replace("\\", "/")).parts
    *folders, name = (part.replace("/", "_") if part != ".." else "__" for part in parts or "_")
    if len(name.encode()) > _MAX_NAME_BYTES:
        name = f"{name[:40]}.{hashlib.sha256(name.encode()).hexdigest()[:16]}"
    if frame is not None:
        return "/".join([*folders, name, f"{frame:06d}"])
    stem = (
        name.removesuffix(usual_suffix) if name.count(".") == 1 else name + "." * ("." not in name)
    )
    return "/".join([*folders, stem])
