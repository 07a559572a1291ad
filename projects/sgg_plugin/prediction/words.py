"""The user's own object and predicate names."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

import msgspec

from ..errors import InputError, SggError
from ..formats.text import open_text
from ..limits import MAX_LINE_CHARACTERS

Words = str | os.PathLike[str] | Iterable[str]


def read_words(words: Words | None, text_may_be_path: bool = True) -> tuple[str, ...] | None:
    """The names in a list, in "a,b,c", or in a file with a name a line or a JSON list.

    Args:
        text_may_be_path: False for text that may come from a stranger, who must read no file.
    """
    if words is None:
        return None
    if isinstance(words, os.PathLike) or (
        text_may_be_path and isinstance(words, str) and _names_a_file(words)
    ):
        names = _read_file(Path(words))
    else:
        names = re.split("[,，、]", words) if isinstance(words, str) else list(words)
    unique_names = tuple(dict.fromkeys(" ".join(name.split()) for name in names if name.strip()))
    if not unique_names:
        raise SggError(f"there is no name in {str(words)!r}")
    return unique_names


def _names_a_file(text: str) -> bool:
    """Whether the text is a path, even of a missing file: a typo must not become a word."""
    has_path_form = re.search(r"\.(txt|json|csv|names)$|^(\.{0,2}|~)/", text, re.IGNORECASE)
    return bool(has_path_form) or (os.path.exists(text) and not os.path.isdir(text))


def _read_file(path: Path) -> list[str]:
    try:
        with open_text(path) as file:
            text = file.read(MAX_LINE_CHARACTERS)
    except OSError as error:
        raise InputError(path, error.strerror or str(error)) from error
    if len(text) == MAX_LINE_CHARACTERS or "\0" in text:
        raise InputError(path, "is not a list of names")
    if path.suffix.lower() == ".json" or text.lstrip().startswith(("[", "{")):
        try:
            return msgspec.json.decode(text, type=list[str])
        except msgspec.DecodeError as error:
            raise InputError(path, f"is not a JSON list of names: {error}") from error
    lines = [line.strip(' \t,;"') for line in text.splitlines()]  # as a spreadsheet pads a column
    for number, line in enumerate(lines, 1):
        if re.search("[,;\t]", line):
            problem = "write one name a line, or a JSON list if names hold commas"
            raise InputError(path, problem, f"line {number}")
    return lines
