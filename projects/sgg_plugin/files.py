"""Writing output files without losing any of the user's.

Every command writes through `Outputs`, which holds three rules:

- An input is never replaced or deleted, under any of its names.
- Another file is replaced only if the same producer wrote it and it is unchanged, or on request.
- Only files that the producer wrote, and that are unchanged, are deleted.

What was written is listed in a hidden manifest in the output's folder, and so moves with it.
"""

import hashlib
import json
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path

from .errors import InputError

PathName = str | os.PathLike[str]

MANIFEST_FILE, LOCK_FILE = ".sgg-files", ".sgg-lock"
_ANY_CONTENT = "*"


class OutputError(InputError):
    """An output's place is taken: by an input, by someone else's file or by another run."""


class Outputs:
    """The files that one producer writes in a folder or below it.

    Args:
        folder: holds the manifest. For a single file, its parent. It is made at the first write.
        producer: who may replace the files unasked, such as "export". Where an output can become
            the user's data, name its source too, so that only the same command replaces it.
        inputs: the files being read. A folder stands for the photos in it that the producer did
            not write. They are looked at only once an output's place is found taken.
        overwrite: also replace other files, but no input.
        remedy: ends the message of a refusal that `overwrite` would lift.

    Example:
        with Outputs(plot.parent, "plot", [truth], overwrite).writing(plot) as scratch:
            figure.savefig(scratch)
    """

    def __init__(
        self,
        folder: PathName,
        producer: str,
        inputs: Iterable[PathName | None] = (),
        overwrite: bool = False,
        remedy: str = "Choose another output, or pass --overwrite to replace it",
    ) -> None:
        self.folder, self.producer, self.overwrite = Path(folder), producer, overwrite
        self._inputs, self._remedy = inputs, remedy

    def check(self, path: PathName) -> None:
        """Raise `OutputError` unless `path` may be written. Call it before slow work."""
        if not os.path.lexists(path):
            return
        is_own = self.owns(path)
        if self.is_input(path) or (not is_own and self._is_among_photos(path)):
            raise OutputError(path, "it is an input, and is never replaced. Choose another output")
        if os.path.islink(path) or not os.path.isfile(path):
            raise OutputError(path, "it is not a plain file. Choose another output")
        if not (is_own or self.overwrite):
            is_listed = self._name(path) in self._digests
            cause = "has changed since it was written" if is_listed else "is not from this command"
            raise OutputError(path, f"the file exists and {cause}. {self._remedy}")

    @contextmanager
    def writing(self, path: PathName) -> Iterator[Path]:
        """Yield a scratch path, which becomes `path` if the block succeeds and the rules allow."""
        self.check(path)
        with atomic_path(path) as scratch:
            yield scratch
            self.check(path)  # a file may have appeared meanwhile
            self._list(path, file_digest(scratch))  # first, in case of a kill before the rename

    def record(self, path: PathName, growing: bool = False) -> None:
        """List a file that other code wrote after `check`.

        A `growing` file, such as a log, is the producer's whatever it holds, and may not exist yet.
        """
        self._list(path, _ANY_CONTENT if growing else file_digest(path))

    def record_line(self, path: PathName, line: bytes) -> None:
        """List a line, with its end, that is about to be added to a growing file."""
        self.record(path, growing=True)
        self._list(path, _line_digest(line))

    def owns_lines(self, path: PathName) -> bool:
        """Whether a growing file has no line but those of `record_line`, unchanged."""
        with open(path, "rb") as file:
            return self._digests[self._name(path)].issuperset(map(_line_digest, file))

    def owns(self, path: PathName) -> bool:
        """Whether the producer wrote this file, and it is unchanged."""
        digests = self._digests.get(self._name(path))
        if not digests or os.path.islink(path) or not os.path.isfile(path):
            return False
        return _ANY_CONTENT in digests or file_digest(path) in digests

    def is_input(self, path: PathName) -> bool:
        """Whether this is one of the input files, by any link or spelling."""
        return _file_id(path) in self._input_ids

    def paths(self) -> list[Path]:
        """The files that the manifest lists for the producer. Some may be changed or gone."""
        return [self.folder / name for name in self._digests]

    def delete(self, paths: Iterable[Path]) -> None:
        """Delete those of the files that the producer owns, but no input. Hold `locked` for it."""
        for path in paths:
            if self.owns(path) and not self.is_input(path):
                path.unlink()
                with suppress(OSError):  # raised at the first folder that is not empty
                    for subfolder in Path(self._name(path)).parents[:-1]:
                        (self.folder / subfolder).rmdir()
            if not os.path.lexists(path):
                self._digests.pop(self._name(path), None)
        entries = [
            (producer, name, digest)
            for producer, name, digest in self._entries()
            if producer != self.producer or name in self._digests
        ]
        with atomic_path(self.folder / MANIFEST_FILE) as scratch:
            scratch.write_text("".join(f"\n{json.dumps(entry)}" for entry in entries))

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Be the folder's only run within the block, or raise `OutputError`."""
        from filelock import FileLock, Timeout  # slow to import

        self.folder.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(self.folder / LOCK_FILE).acquire(blocking=False)
        except Timeout:
            raise OutputError(self.folder, "another run is writing to this folder") from None
        with lock:
            vars(self).pop("_digests", None)  # the last holder may have added files
            yield

    def _is_among_photos(self, path: PathName) -> bool:
        from .images import is_photo  # Pillow is slow to import

        return self.is_input(Path(path).parent) and is_photo(path)

    @cached_property
    def _input_ids(self) -> set[tuple[int, int]]:
        return {file_id for path in self._inputs if path and (file_id := _file_id(path))}

    @cached_property
    def _digests(self) -> dict[str, set[str]]:
        digests = defaultdict(set)
        for producer, name, digest in self._entries():
            if producer == self.producer:
                digests[name].add(digest)
        return digests

    def _entries(self) -> Iterator[tuple[str, str, str]]:
        """The manifest's (producer, name, digest) lines, without torn ones and outside paths."""
        manifest = self.folder / MANIFEST_FILE
        for line in manifest.read_bytes().splitlines() if manifest.exists() else ():
            with suppress(ValueError, TypeError):
                producer, name, digest = map(str, json.loads(line))
                if not os.path.isabs(name) and ".." not in name.split("/"):
                    yield producer, name, digest

    def _list(self, path: PathName, digest: str) -> None:
        name = self._name(path)
        if digest not in self._digests[name]:
            self.folder.mkdir(parents=True, exist_ok=True)
            # One appending write, so processes can share the file. Its newline ends a torn line.
            with (self.folder / MANIFEST_FILE).open("a") as manifest:
                manifest.write(f"\n{json.dumps([self.producer, name, digest])}")
            self._digests[name].add(digest)

    def _name(self, path: PathName) -> str:
        return os.path.relpath(path, self.folder).replace(os.sep, "/")


@contextmanager
def atomic_path(target: PathName) -> Iterator[Path]:
    """Yield a scratch path with `target`'s suffixes, which becomes `target` if the block succeeds.

    It replaces whatever is there. For a path that the user chose, use `Outputs.writing`.
    """
    target = Path(target)
    target.parent.mkdir(parents=True, exist_ok=True)
    scratch = target.with_name(f".partial-{os.urandom(16).hex()}{''.join(target.suffixes)[-16:]}")
    try:
        yield scratch
        with scratch.open("rb+") as file:
            os.fsync(file.fileno())
        scratch.replace(target)
    finally:
        scratch.unlink(missing_ok=True)


def file_digest(path: PathName) -> str:
    """A short SHA-256 of the file's content."""
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]


def _line_digest(line: bytes) -> str:
    return hashlib.sha256(line).hexdigest()[:16]


def _file_id(path: PathName) -> tuple[int, int] | None:
    """What all links to a file and all spellings of its path share."""
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return None
    return status.st_dev, status.st_ino
