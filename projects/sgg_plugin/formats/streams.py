"""Opening annotation files, which are gzipped if their name ends in .gz."""

import gzip
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..files import PathName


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


def text_encoding(path: PathName) -> str:
    """The encoding that a byte order mark names, or else UTF-8 or Excel's Windows-1252."""
    from bs4.dammit import UnicodeDammit  # slow to import

    with open_bytes(path) as file:
        text = UnicodeDammit(file.read(), user_encodings=["utf-8", "windows-1252"])
    return text.original_encoding or "utf-8"
