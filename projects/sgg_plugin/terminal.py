"""Showing text from a user's files, which must not be able to command a terminal."""

import unicodedata

_UNSAFE_CATEGORIES = ("Cc", "Cs", "Cn", "Zl", "Zp")  # controls, surrogates, unassigned, line ends
_DIRECTION_CONTROLS = "\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069"  # reorder a line


def printable(text: str) -> str:
    """The text on one line, with a space for what a terminal would obey or XML cannot hold."""
    if text.isprintable():
        return text
    return "".join(" " if _is_unsafe(character) else character for character in text)


def printable_lines(text: str) -> str:
    """A message of several lines, each made `printable`."""
    return "\n".join(map(printable, text.split("\n")))


def _is_unsafe(character: str) -> bool:
    return unicodedata.category(character) in _UNSAFE_CATEGORIES or character in _DIRECTION_CONTROLS
