"""`sgg-run.json`: the settings of a folder of results, and the file behind each `file_name`."""

import hashlib
import json
import os
import sys
from collections.abc import Iterable
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import msgspec

from ..files import OutputError, atomic_path, file_digest
from ..formats import Annotations
from ..formats.lines import encode_line
from .predictor import Predictor
from .sources import RUN_FILE, ImageSource, path_name

_PACKAGE = Path(__file__).parents[1]
_NO_EFFECT_ON_GRAPHS = {
    "cli",
    "configs",
    "evaluation",
    "inspection",
    "metrics",
    "search",
    "visualization",
}


class InputFile(msgspec.Struct, array_like=True):
    """A photo or video as it was when read. `path` is None for annotations without a photo."""

    path: str | None
    size: int = 0
    modified: int = 0
    inode: int = 0

    @classmethod
    def at(cls, path: Path | None) -> "InputFile":
        """The file as it is now."""
        if path is None or not os.path.exists(path):
            return cls(None if path is None else str(path))
        status = path.stat()
        return cls(str(path), status.st_size, status.st_mtime_ns, status.st_ino)

    @property
    def identity(self) -> tuple[str, int, int, int]:
        """What stays the same when the folders above the file are renamed or linked to."""
        return os.path.basename(self.path or ""), self.size, self.modified, self.inode


class RunRecord(msgspec.Struct):
    """What a later run needs to continue a folder of results.

    Attributes:
        files: by the `file_name` of their graphs.
        folder: where the results were, so that inputs that moved along with them are found.
    """

    settings: dict[str, Any]
    files: dict[str, InputFile] = {}
    folder: str | None = None

    @classmethod
    def read(cls, folder: Path) -> "RunRecord | None":
        """The folder's record, if it has one, with the inputs' present paths."""
        path = folder / RUN_FILE
        try:  # json, unlike msgspec, takes paths that are not UTF-8
            record = msgspec.convert(json.loads(path.read_bytes()), cls)
        except FileNotFoundError:
            return None
        except (ValueError, RecursionError) as error:
            problem = f"it is damaged ({error}); `sgg predict --overwrite` starts the folder afresh"
            raise OutputError(path, problem) from error
        if record.folder and record.folder != os.path.abspath(folder):
            for file in record.files.values():
                file.path = _path_after_move(file, record.folder, folder)
        return record

    def write(self, folder: Path) -> None:
        """Save the record in the folder."""
        self.folder = os.path.abspath(folder)
        with atomic_path(folder / RUN_FILE) as scratch:
            scratch.write_text(json.dumps(msgspec.to_builtins(self)), encoding="ascii")

    def register(self, sources: list[ImageSource]) -> set[str]:
        """Give each source its earlier name or a free one. Return the new and the changed names."""
        files = [(source, InputFile.at(source.path)) for source in sources if not source.problem]
        paths = {file.path for _, file in files}
        by_path = {file.path: name for name, file in self.files.items()}
        moved = {file.identity: name for name, file in self.files.items() if file.path not in paths}
        taken = {name.casefold() for name in self.files}  # some file systems ignore case
        changed = set()
        for source, file in files:
            if source.path and not source.boxes:  # annotations give each image its name
                earlier_name = by_path.get(file.path) or moved.pop(file.identity, None)
                source.name = earlier_name or _free_name(source.name, source.path, taken)
                taken.add(source.name.casefold())
            if not _is_unchanged(self.files.get(source.name), file):
                changed.add(source.name)
            self.files[source.name] = file
        return changed


def run_settings(
    predictor: Predictor,
    trusted: Iterable[str | type],
    annotations: Annotations | None,
    every: int | None,
) -> dict[str, Any]:
    """What a graph depends on, besides its photo."""
    from ..checkpoint.loading import MODEL_FILES  # these import torch
    from .other_detector import detector_digest

    boxes = hashlib.sha256()
    for graph in annotations.graphs if annotations else ():
        boxes.update(encode_line(graph))
    settings = {
        "version": _digest(_source_files(trusted)),
        "model": _digest(Path(predictor.folder, name) for name in MODEL_FILES),
        "detector": predictor.has_other_detector and detector_digest(predictor.model.detector),
        "boxes": annotations and boxes.hexdigest(),
        "every": every,
        "tracking": predictor.tracking,
    }
    for name in ("objects", "predicates", "top_k", "min_score", "predicates_per_pair", "bfloat16"):
        settings[name] = getattr(predictor, name)
    return json.loads(json.dumps(settings))  # as they will be read back


def _source_files(trusted: Iterable[str | type]) -> list[Path]:
    """The code that makes a graph. A version number would miss an update through git."""
    files = [
        path
        for path in sorted(_PACKAGE.rglob("*.py"))
        if path.relative_to(_PACKAGE).parts[0] not in _NO_EFFECT_ON_GRAPHS
    ]
    names = {(resolve_name(cls) if isinstance(cls, str) else cls).__module__ for cls in trusted}
    paths = (getattr(sys.modules.get(name), "__file__", None) for name in sorted(names))
    return files + [Path(path) for path in paths if path and os.path.isfile(path)]


def _digest(paths: Iterable[Path]) -> str:
    return hashlib.sha256("".join(map(file_digest, paths)).encode()).hexdigest()


def _is_unchanged(earlier: InputFile | None, file: InputFile) -> bool:
    if earlier and earlier.path == file.path:  # inodes change with a backup or another mount
        return (earlier.size, earlier.modified) == (file.size, file.modified)
    return earlier is not None and earlier.identity == file.identity


def _path_after_move(file: InputFile, old_folder: str, new_folder: Path) -> str | None:
    """The same path relative to the results, if the file was moved or copied with them."""
    if file.path is None:
        return None
    path = os.path.abspath(new_folder / os.path.relpath(file.path, old_folder))
    if os.path.isfile(path) and (
        os.path.getsize(path) == file.size or not os.path.exists(file.path)
    ):
        return path
    return file.path


def _free_name(name: str, path: Path, taken: set[str]) -> str:
    """The name, with as many more of the path's folders as make it new."""
    parts = path.parts[1:]
    while name.casefold() in taken:
        length = name.count("/") + 2
        name = path_name(parts[-length:]) if length <= len(parts) else f"_/{name}"
    return name
