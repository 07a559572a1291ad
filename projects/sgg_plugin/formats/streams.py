"""Opening annotation files, which are gzipped if their name ends in .gz."""

import gzip
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from io import TextIOWrapper
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..files import PathName
from ..limits import MAX_LINE_CHARACTERS


def unpacked_name(path: PathName) -> Path:
    """The path without a final .gz."""
    path = Path(path)
    return path.with_suffix("") if path.suffix.lower() == ".gz" else path


@contextmanager
def open_bytes(path: PathName, mode: str = "rb") -> Iterator[Any]:
    """A binary file, unpacked or packed as its name says. A damaged archive is an `InputError`."""
    with open(path, mode) as file:
        if unpacked_name(path) == Path(path):
            yield file
            return
        try:
            # Without a name or time in the header, equal content gives equal files.
            with gzip.GzipFile("", mode, compresslevel=6, fileobj=file, mtime=0) as archive:
                yield archive
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise InputError(path, f"cannot be unpacked with gzip: {error}") from None


def numbered_lines(path: PathName) -> Iterator[tuple[int, str]]:
    """The lines that are not blank, with their numbers."""
    # Bytes that are not UTF-8 pass here and fail in the decoder, where the line is known.
    with open_bytes(path) as data, TextIOWrapper(data, "utf-8-sig", "surrogateescape") as file:
        for number, text in enumerate(iter(lambda: file.readline(MAX_LINE_CHARACTERS), ""), 1):
            if len(text) == MAX_LINE_CHARACTERS:
                problem = f"the line is longer than the limit of {len(text):,} characters"
                raise InputError(path, problem, f"line {number}")
            if not text.isspace():
                yield number, text


def text_encoding(path: PathName) -> str:
    """The encoding that a byte order mark names, or else UTF-8 or Excel's Windows-1252."""
    from bs4.dammit import UnicodeDammit  # slow to import

    with open_bytes(path) as file:
        text = UnicodeDammit(file.read(), user_encodings=["utf-8", "windows-1252"])
    return text.original_encoding or "utf-8"
