"""A folder of results, which only ever holds those of one set of settings."""

import hashlib
import json
import logging
import os
import shutil
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

import msgspec
import numpy as np
from filelock import FileLock, Timeout
from PIL import Image

from ..errors import InputError
from ..files import atomic_path
from ..formats.lines import encode_line, read_lines, write_lines
from ..graph import SceneGraph
from ..visualization import draw_graph, to_dot, to_svg
from .sources import RESULT_FOLDERS, RUN_FILE, ImageSource, path_name

GRAPHS_FILE, PAGE_FILE = "graphs.jsonl", "index.html"
DIAGRAM_WRITERS = {"dot": to_dot, "svg": to_svg}

_MAX_NAME_BYTES = 200


class FolderInUseError(InputError):
    """The folder has other results, or another run is writing to it."""


class _File(msgspec.Struct, array_like=True):
    path: str | None
    size: int = 0
    modified: int = 0


class _Run(msgspec.Struct):
    settings: dict[str, Any]
    files: dict[str, _File] = {}


@dataclass
class ResultFolder:
    """`graphs.jsonl` grows by whole lines. A graph's other files are written before its line."""

    path: Path
    pictures: bool = False
    diagram: str | None = None
    features: bool = False

    @property
    def graphs_file(self) -> Path:
        return self.path / GRAPHS_FILE

    @contextmanager
    def claimed(self, settings: dict[str, Any], overwrite: bool) -> Iterator[None]:
        """Keep other runs out, and make sure that what is here has the same settings."""
        self._refuse_other_peoples_files()
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(self.path / ".run.lock").acquire(blocking=False)
        except Timeout:
            raise FolderInUseError(self.path, "another run is writing to this folder") from None
        with lock:
            earlier = None if overwrite else self._read_run()
            if earlier and earlier.settings != settings and self._has_results():
                changed = [key for key in settings if earlier.settings.get(key) != settings[key]]
                raise FolderInUseError(
                    self.path,
                    f"it has the results of a run with other settings ({', '.join(changed)}). "
                    "Choose another --output, or pass --overwrite to delete them",
                )
            if earlier is None or earlier.settings != settings:
                self._clear()
                self._write_run(_Run(settings))
            yield

    def resume(self, sources: list[ImageSource]) -> Iterator[tuple[SceneGraph, Path | None]]:
        """Name the sources, mark their finished frames, and yield those graphs and pictures."""
        run = self._read_run()
        assert run is not None
        changed = _register(sources, run.files)
        by_name = {source.name: source for source in sources}
        self._drop_torn_line()
        stale: dict[str, set[int | None]] = defaultdict(set)
        for graph in self._graphs():
            if source := by_name.get(graph.file_name):
                paths = self._paths(graph, has_photo=source.path is not None)
                if source.name in changed or not all(map(Path.exists, paths.values())):
                    stale[source.name].add(graph.frame)
                else:
                    source.finished_frames.add(graph.frame)
                    yield graph, paths.get("pictures")
        if redone := changed & stale.keys():
            message = f"{len(redone):,} files have changed, such as {min(redone)}, and are redone."
            logging.getLogger(__name__).warning(message)
        if stale:
            kept = (graph for graph in self._graphs() if graph.frame not in stale[graph.file_name])
            write_lines(kept, self.graphs_file)
        self._write_run(run)  # last, so that a changed file's old result never passes as new

    def write(self, graph: SceneGraph, photo: Image.Image | None) -> Path | None:
        """Add a graph and its other files, and return its picture's path."""
        paths = self._paths(graph, has_photo=photo is not None)
        for kind, path in paths.items():
            with atomic_path(path) as scratch:
                if kind == "pictures" and photo:
                    draw_graph(photo, graph).save(scratch, quality=90, subsampling="4:4:4")
                elif kind == "diagrams" and self.diagram:
                    scratch.write_text(DIAGRAM_WRITERS[self.diagram](graph), encoding="utf-8")
                else:
                    arrays = graph.object_features, graph.relation_features
                    np.savez(
                        scratch, objects=np.asarray(arrays[0]), relations=np.asarray(arrays[1])
                    )
        line = encode_line(graph)
        with FileLock(self.path / ".append.lock"), self.graphs_file.open("ab") as file:
            end = file.tell()
            if os.write(file.fileno(), line) < len(line):
                file.truncate(end)
                raise InputError(self.graphs_file, "the disk is full; free some room and run again")
        return paths.get("pictures")

    def _graphs(self) -> Iterator[SceneGraph]:
        return read_lines(self.graphs_file) if self.graphs_file.exists() else iter(())

    def _paths(self, graph: SceneGraph, has_photo: bool) -> dict[str, Path]:
        """A graph's files by subfolder: inside this folder and distinct, whatever its name is."""
        suffixes = {
            "pictures": self.pictures and has_photo and ".jpg",
            "diagrams": self.diagram and f".{self.diagram}",
            "features": self.features and ".npz",
        }
        parts = PurePosixPath(graph.file_name.replace("\\", "/")).parts
        *folders, name = (part.replace("/", "_") if part != ".." else "__" for part in parts or "_")
        if len(name.encode()) > _MAX_NAME_BYTES:
            name = f"{name[:40]}.{hashlib.sha256(name.encode()).hexdigest()[:16]}"
        # "a.jpg" gives "a.svg", "a.png" gives "a.png.svg", and "a.mp4" gives "a.mp4/000000.svg".
        stem = name.removesuffix(".jpg") if name.count(".") == 1 else name + "." * ("." not in name)
        stem = stem if graph.frame is None else f"{name}/{graph.frame:06d}"
        return {
            kind: self.path.joinpath(kind, *folders, f"{stem}{suffix}")
            for kind, suffix in suffixes.items()
            if suffix
        }

    def photo_paths(self) -> dict[str, Path]:
        """Where each name's photo or video was when it was read."""
        files = run.files if (run := self._read_run()) else {}
        return {name: Path(file.path) for name, file in files.items() if file.path}

    def _refuse_other_peoples_files(self) -> None:
        if not (self.path / RUN_FILE).exists():
            for name in (GRAPHS_FILE, PAGE_FILE, *RESULT_FOLDERS):
                if os.path.lexists(self.path / name):
                    problem = f"`sgg predict` did not write its {name}. Choose another --output"
                    raise FolderInUseError(self.path, problem)

    def _has_results(self) -> bool:
        return self.graphs_file.exists() and self.graphs_file.stat().st_size > 0

    def _clear(self) -> None:
        for name in (GRAPHS_FILE, PAGE_FILE):
            (self.path / name).unlink(missing_ok=True)
        for name in RESULT_FOLDERS:
            if (self.path / name).exists():
                shutil.rmtree(self.path / name)

    def _drop_torn_line(self) -> None:
        """A power cut can leave half a line."""
        if self.graphs_file.exists():
            with self.graphs_file.open("rb+") as file:
                file.truncate(sum(len(line) for line in file if line.endswith(b"\n")))

    def _read_run(self) -> _Run | None:
        path = self.path / RUN_FILE
        try:  # json, unlike msgspec, takes paths that are not UTF-8
            return msgspec.convert(json.loads(path.read_bytes()), _Run)
        except FileNotFoundError:
            return None
        except (ValueError, RecursionError) as error:
            raise FolderInUseError(path, f"it is damaged ({error}); pass --overwrite") from error

    def _write_run(self, run: _Run) -> None:
        with atomic_path(self.path / RUN_FILE) as scratch:
            scratch.write_text(json.dumps(msgspec.to_builtins(run)), encoding="ascii")


def _register(sources: list[ImageSource], files: dict[str, _File]) -> set[str]:
    """Add the sources to `files`, and return the names of those that are new or have changed."""
    names = {file.path: name for name, file in files.items() if file.path}
    taken = {name.casefold() for name in files}  # some file systems ignore case
    changed = set()
    for source in sources:
        if source.problem:
            continue
        file = _describe(source.path)
        if source.path and not source.boxes:  # annotations give each image its name
            source.name = names.get(str(source.path)) or _free_name(source, taken)
            taken.add(source.name.casefold())
        if files.get(source.name) != file:
            changed.add(source.name)
            files[source.name] = file
    return changed


def _describe(path: Path | None) -> _File:
    if path is None or not os.path.exists(path):
        return _File(None if path is None else str(path))
    status = path.stat()
    return _File(str(path), status.st_size, status.st_mtime_ns)


def _free_name(source: ImageSource, taken: set[str]) -> str:
    """The source's name, with as many more of its folders as make it new."""
    assert source.path is not None
    name, parts = source.name, source.path.parts[1:]
    while name.casefold() in taken:
        length = name.count("/") + 2
        name = path_name(parts[-length:]) if length <= len(parts) else f"_/{name}"
    return name
