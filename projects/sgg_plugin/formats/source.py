"""An annotation file, as a reader sees it."""

import codecs
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from ..errors import InputError, SggError
from ..graph import SceneGraph, Vocabulary
from .annotations import Annotations, Problem
from .fields import has_further_keys, nest_further
from .streams import numbered_lines, open_bytes, text_encoding, unpacked_name
from .torch_files import LEGACY_START

T = TypeVar("T")
Box = tuple[float, float, float, float]
Id = int | str

NOT_UTF8 = "the text is not UTF-8; save the file in that encoding"
NAMES_FILE = "categories.json"
TOO_DEEP = "the JSON is nested too deeply"
_LFS_POINTER = b"version https://git-lfs.github.com/spec/"
_HEAD_BYTES = 65_536
_FIRST_LINE_BYTES = 2**22
_FIRST_ROWS = 30
_SPLIT = re.compile(r"(?<![a-z])(trainval|train|validation|valid|val|test)(\d{4})?(?![a-z])")


class Record(msgspec.Struct, gc=False):
    """The base of the types that describe a format's JSON. Unknown keys are skipped."""


class Source:
    """Gives a reader a file's records, and collects what the reader has to report.

    JSON is first split at its top level only. That is enough to recognise a format, and lets a
    large file be decoded one record at a time.

    Attributes:
        name: the file's name without a final .gz, as a path.
        folder: the one that holds the file, or `path` itself if that is a folder of files.
        head: the file's first bytes, without a byte order mark or leading space.
        dataset: the annotations whose images and names a file of predictions refers to, if known.
        photo_folders: where the photos that a command was given lie.
        record: the record being read, which errors and problems name.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        image_folders: list[Path] | None = None,
        dataset: Annotations | None = None,
    ) -> None:
        self.path, self.dataset = Path(path), dataset
        self.name = Path(unpacked_name(path).name)
        self.is_folder = self.path.is_dir()
        self.folder = self.path.absolute() if self.is_folder else self.path.absolute().parent
        self._read_keys: set[str] = set()
        self._image_folders = image_folders
        self.photo_folders: list[str] = []
        self.record = ""
        self.problems: list[Problem] = []
        self.notes: list[str] = []
        self.files = [self.path, *(dataset.files if dataset else ())]
        self.head = b""
        if self.is_folder:
            return
        if not self.path.is_file():
            raise InputError(path, "no such file")
        with self.path.open("rb") as file:
            if file.read(len(_LFS_POINTER)) == _LFS_POINTER:
                problem = "is a Git LFS pointer, not the data; `git lfs pull` fetches the file"
                raise InputError(path, problem)
        with open_bytes(path) as file:
            self.head = file.read(_HEAD_BYTES).removeprefix(codecs.BOM_UTF8).lstrip()

    # Recognising

    @property
    def is_json(self) -> bool:
        """Whether the file begins as JSON does."""
        return self.head.startswith((b"{", b"["))

    @property
    def is_h5(self) -> bool:
        """Whether the file begins as HDF5 does."""
        return self.head.startswith(b"\x89HDF")

    @property
    def is_archive(self) -> bool:
        """Whether the file begins as a workbook, a zip file or a gzip file does."""
        return self.head.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"\x1f\x8b"))

    @property
    def is_torch(self) -> bool:
        """Whether the file begins as `torch.save` begins one, with or without its zip archive."""
        return self.head.startswith(LEGACY_START) or (
            self.is_archive and b"/data.pkl" in self.head[:500]
        )

    @property
    def is_lines(self) -> bool:
        """Whether the file has several JSON objects, which are then meant to be one a line."""
        return self.head.startswith(b"{") and not self.entries

    @cached_property
    def encoding(self) -> str:
        """The encoding of a file of text."""
        return text_encoding(self.path)

    @cached_property
    def has_json_line(self) -> bool:
        """Whether a line near the top starts a JSON object, whatever comes before it."""
        return re.search(rb'(?m)^[^\w\n]{0,9}\{\s*"', self.head) is not None

    @cached_property
    def keys(self) -> set[str]:
        """The keys of the top-level JSON object."""
        return {key for key, _ in self.entries if isinstance(key, str)}

    @cached_property
    def inner_keys(self) -> set[str]:
        """The keys, at any depth, near the start of the first top-level entry that has any."""
        for _, raw in self.entries:
            if keys := re.findall(rb'"(\w+)"\s*:', memoryview(raw)[:_HEAD_BYTES]):
                return {key.decode() for key in keys}
        return set()

    @cached_property
    def first_rows(self) -> list[dict[str, msgspec.Raw]]:
        """The first few of `rows` that are JSON objects, with their values undecoded."""
        if self.keys:
            return [{str(key): raw for key, raw in self.entries}]
        rows = []
        for _, raw in islice(self._raw_rows(), _FIRST_ROWS):
            with suppress(msgspec.DecodeError, UnicodeError, RecursionError):
                rows.append(_UNDECODED_VALUES.decode(raw))
        return rows

    @cached_property
    def entries(self) -> list[tuple[Id, msgspec.Raw]]:
        """The top level's keys or positions, with undecoded values, if it is one JSON document."""
        if not self.is_json:
            return []
        with open_bytes(self.path) as file:
            first_line = file.readline(_FIRST_LINE_BYTES).strip()
            if first_line.endswith(b"}") and file.readline(9).startswith(b"{"):
                return []  # a document a line, which need not fit in memory
            file.seek(0)
            data = memoryview(file.read())
        data = data[3:] if data[:3] == codecs.BOM_UTF8 else data
        try:
            top = _TOP_LEVEL.decode(data)
        except (msgspec.DecodeError, RecursionError, UnicodeError) as error:
            has_more = "trailing characters" in str(error) and self.head.startswith(b"{")
            if has_more or re.match(rb'\{[^\n]*"file_name"[^\n]*\n[\r\n]*\{', self.head):
                return []  # a document a line, whose reader names any fault
            raise self._syntax_error(error, data) from None
        if isinstance(top, list):
            return list(enumerate(top))
        return [(key.text, raw) for key, raw in top.items()]

    # Reading

    def records(self, kind: type[T]) -> Iterator[tuple[Any, T]]:
        """Each top-level key or position, with its value decoded as `kind`."""
        if not self.entries and not re.fullmatch(rb"(\[\s*\]|\{\s*\})\s*", self.head):
            raise self.error("is not one JSON document")
        decoder = msgspec.json.Decoder(kind, strict=False)
        for key, raw in self.entries:
            self.record = f"entry {key!r}"
            yield key, self._decode(decoder, raw)
        self.record = ""

    def rows(self, kind: type[T]) -> Iterator[T]:
        """Each image's record, be they in a list, one a line, or one a file of the folder."""
        if not (self.is_json or self.is_folder):
            raise self.error("is not JSON")
        decoder = msgspec.json.Decoder(kind, strict=False)
        for record, raw in self._raw_rows():
            self.record = record
            yield self._decode(decoder, raw)
        self.record = ""

    def members(self, suffix: str) -> list[Path]:
        """The folder's files of this kind, without hidden ones, or else the file itself."""
        if not self.is_folder:
            return [self.path]
        return [path for path in self.all_beside(f"*{suffix}") if not path.name.startswith(".")]

    def field(self, key: str, kind: type[T], default: T | None = None) -> T:
        """The value of a top-level key, decoded as `kind`."""
        self.record = key
        self._read_keys.add(key)
        values = [
            raw for name, raw in self.entries if name == key and memoryview(raw)[:4] != b"null"
        ]
        if len(values) > 1:
            raise self.error("the key appears twice")
        if values:
            return self._decode(msgspec.json.Decoder(kind, strict=False), values[0])
        if default is None:
            raise self.error("the key is missing")
        return default

    def items(self, key: str, kind: type[T], required: bool = False) -> Iterator[T]:
        """The entries of a top-level list, decoded one at a time."""
        decoder = msgspec.json.Decoder(kind, strict=False)
        entries = self.field(key, list[msgspec.Raw], None if required else [])[::-1]
        for position in range(len(entries)):
            self.record = f"{key}[{position}]"
            yield self._decode(decoder, entries.pop())

    def unread_values(self) -> Iterator[tuple[str, Any]]:
        """The top-level keys that the reader has not asked for, with their values."""
        for key, raw in self.entries if self._read_keys else ():  # or else it took them all
            if isinstance(key, str) and key not in self._read_keys:
                with suppress(msgspec.DecodeError, UnicodeError, RecursionError):
                    yield key, msgspec.json.decode(raw)

    def beside(self, *patterns: str) -> Path | None:
        """The first file in this one's folder that matches a pattern, in any letter case."""
        return next(iter(self.all_beside(*patterns)), None)

    def all_beside(self, *patterns: str) -> list[Path]:
        """The files that match the patterns, which may lead to other folders. They join `files`."""
        folder, paths = self.folder, []
        for subfolder, pattern in map(os.path.split, patterns):
            names = os.listdir(folder / subfolder) if (folder / subfolder).is_dir() else []
            match = re.compile(re.escape(pattern).replace(r"\*", ".*") + r"(\.gz)?", re.I).fullmatch
            paths += [folder / subfolder / name for name in sorted(filter(match, names))]
        paths = [path for path in paths if path.is_file()]
        self.files += paths
        return paths

    def companion(self, what: str, *patterns: str) -> "Source":
        """A file that must lie beside this one. What it reports joins this one's."""
        if path := self.beside(*patterns):
            other = Source(path)
            other.problems, other.notes = self.problems, self.notes
            return other
        raise InputError(self.path, f"needs {what} beside it, in {' or '.join(patterns)}")

    def as_names(self) -> list[str]:
        """The file as a JSON list of names."""
        if self.keys:
            raise self.error("must be a list of names")
        return [name for _, name in self.records(str)]

    @property
    def split(self) -> str | None:
        """The split that the file's name mentions."""
        return split_in(self.name.stem)

    # Reporting

    def error(self, problem: str) -> InputError:
        """An error to raise, which names the file and the current record."""
        return InputError(self.path, problem, self.record or None)

    def report(self, kind: str, message: str, count: int = 1, fatal: bool = False) -> None:
        """Add a `Problem` of the current record."""
        self.problems.append(Problem(kind, self.record, message, count, fatal))

    def annotations(
        self,
        graphs: list[SceneGraph],
        objects: Iterable[str] = (),
        predicates: Iterable[str] = (),
        folders: Iterable[str] = (),
    ) -> Annotations:
        """The reader's result.

        Args:
            objects, predicates: the file's name lists, if it has any.
            folders: where the format keeps photos, relative to the file, besides the usual places.
        """
        self.record = ""
        try:
            vocabulary = Vocabulary(dict.fromkeys(objects), dict.fromkeys(predicates))
        except SggError as error:
            raise self.error(str(error)) from None
        places = [*folders, *([".", "../images", ".."] if self.is_folder else [])]
        if self.split:
            places += [f"images/{self.split}", self.split, f"../{self.split}"]
        paths = (Path(os.path.normpath(self.folder / place)) for place in [*places, "images", "."])
        image_folders = self._image_folders
        if image_folders is None:
            image_folders = list(dict.fromkeys(paths))
        annotations = Annotations(self.path, "", graphs, vocabulary, image_folders)
        return replace(annotations, problems=self.problems, notes=self.notes, files=self.files)

    def _raw_rows(self) -> Iterator[tuple[str, Any]]:
        if self.is_folder:
            for path in self.members(".json"):
                if not path.name.lower().startswith(NAMES_FILE):
                    member = Source(path)
                    if not member.is_json:
                        raise member.error(NOT_UTF8 if b"\0" in member.head else "is not JSON")
                    for record, raw in member._raw_rows():
                        yield f"{path.name} {record}".strip(), raw
        elif self.is_lines:
            for number, text in numbered_lines(self.path):
                yield f"line {number}", text.encode(errors="surrogateescape")
        elif self.keys:
            yield "", msgspec.json.encode(dict(self.entries))
        else:
            yield from ((f"entry {position}", raw) for position, raw in self.entries)

    def _decode(self, decoder: msgspec.json.Decoder, raw: msgspec.Raw) -> Any:
        try:
            return _decode_with_further(decoder, raw)
        except msgspec.ValidationError as error:
            problem, _, place = str(error).partition(" - at `$")
            self.record += place.rstrip("`")
            raise self.error(problem) from None
        except (msgspec.DecodeError, RecursionError, UnicodeError) as error:
            raise self._syntax_error(error, memoryview(raw)) from None

    def _syntax_error(self, error: Exception, data: memoryview) -> InputError:
        if isinstance(error, RecursionError):
            return self.error(TOO_DEEP)
        if isinstance(error, UnicodeError) or b"\0" in self.head:
            return self.error(NOT_UTF8)
        if not (match := re.search(r"\(byte (\d+)\)", str(error))):
            return self.error("the JSON ends too early; was the file cut short?")
        offset = int(match[1])
        near = " ".join(
            bytes(data[max(offset - 30, 0) : offset + 20]).decode(errors="replace").split()
        )
        self.record = self.record or f"line {bytes(data[:offset]).count(10) + 1}"
        return self.error(f"{str(error).removesuffix(match[0])}near {near!r}")


class _Key:
    """A JSON key that equals no other, so that a repeated key does not hide the first one."""

    __slots__ = ("text",)

    def __init__(self, _: type, text: str) -> None:
        self.text = text


_TOP_LEVEL = msgspec.json.Decoder(dict[_Key, msgspec.Raw] | list[msgspec.Raw], dec_hook=_Key)
_UNDECODED_VALUES = msgspec.json.Decoder(dict[str, msgspec.Raw])


def _decode_with_further(decoder: msgspec.json.Decoder, raw: msgspec.Raw) -> Any:
    try:
        return decoder.decode(raw)
    except msgspec.ValidationError as error:
        if not has_further_keys(error):
            raise
    record = _UNDECODED_VALUES.decode(raw)
    nest_further(record, decoder.type)
    return decoder.decode(msgspec.json.encode(record))


def split_in(name: str) -> str | None:
    """The split that a file's name mentions, such as "val" or "train2017"."""
    return match[0] if (match := _SPLIT.search(name.lower())) else None


def plain_id(value: Id) -> Id:
    """An id as a number if it is one, so that 7 and "7" are the same id."""
    if isinstance(value, str) and re.fullmatch(r"0|[1-9][0-9]{0,17}", value := value.strip()):
        return int(value)
    return value
