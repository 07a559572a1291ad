"""What a horizontal flip does to words."""

import re
from collections.abc import Iterable, Sequence

import numpy as np

SIDE_WORDS = (("left", "right"), ("左", "右"))


class Mirror:
    """Swaps side words, in any letter case, also within `left_of` and `toLeftOf`."""

    def __init__(self, side_words: Iterable[Sequence[str]] = SIDE_WORDS) -> None:
        self._opposite = {
            case(word): case(opposite)
            for pair in side_words
            for word, opposite in (pair, pair[::-1])
            for case in (str.upper, str.title, str.lower)
        }
        self._pattern = re.compile("|".join(map(_whole_word, self._opposite)) or "(?!)")

    def __call__(self, text: str) -> str:
        return self._pattern.sub(lambda match: self._opposite[match[0]], text)

    def ids(self, names: Sequence[str]) -> np.ndarray:
        """(N,) positions of each name's mirror image in `names`, or -1 where it is absent."""
        positions = {name: position for position, name in enumerate(names)}
        return np.array([positions.get(self(name), -1) for name in names], int)


def _whole_word(word: str) -> str:
    if word.isupper():
        return f"(?<![A-Z]){re.escape(word)}(?![A-Z])"
    if word.islower():
        return f"(?<![A-Za-z]){re.escape(word)}(?![a-z])"
    return re.escape(word) + ("(?![a-z])" if word.istitle() else "")
