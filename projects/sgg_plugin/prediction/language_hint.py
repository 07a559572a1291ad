"""Telling the user that words in other languages find nothing."""

import logging
from collections.abc import Sequence

from ..graph import SceneGraph, Vocabulary
from ..metrics.caveats import some_of
from ..terminal import printable

_ADVICE = "Pretrained text encoders read English, so translate any word of another language."
_SHORT_LIST = 5


class LanguageHint:
    """Warns once: early of letters that English lacks, or else when no new word finds anything.

    The second needs no dictionary, which "Pferd" or "caballo" would.

    Args:
        trained: the model's own names, which work in any language.
    """

    def __init__(self, trained: Vocabulary) -> None:
        self._trained, self._has_warned = trained, False

    def check_letters(self, vocabulary: Vocabulary) -> None:
        """Warn of the new words that have letters outside ASCII."""
        new = vocabulary - self._trained
        if foreign := [
            name
            for name in new.objects + new.predicates
            if any(letter.isalpha() and not letter.isascii() for letter in name)
        ]:
            self._warn(f"{some_of(foreign)} may find nothing.")

    def check_results(self, vocabulary: Vocabulary, findings: "Findings") -> None:
        """Warn if none of the new objects, or none of the new predicates, was found."""
        new = vocabulary - self._trained
        if findings.has_detected and _is_missed(new.objects, findings.labels):
            self._warn(f"Nothing was found for {some_of(new.objects)}.")
        elif findings.has_pair and _is_missed(new.predicates, findings.predicates):
            self._warn(f"Nothing was found for {some_of(new.predicates)}.")

    def _warn(self, problem: str) -> None:
        if not self._has_warned:
            self._has_warned = True
            logging.getLogger(__name__).warning(printable(f"{problem} {_ADVICE}"))


class Findings:
    """The names in one call's graphs, and whether objects and relations could have been found."""

    def __init__(self) -> None:
        self.labels: set[str] = set()
        self.predicates: set[str] = set()
        self.has_detected = self.has_pair = False

    def add(self, graph: SceneGraph, has_given_boxes: bool) -> None:
        """Count one more graph."""
        self.labels.update(graph.labels)
        self.predicates.update(graph.predicates)
        self.has_detected |= not has_given_boxes
        self.has_pair |= len(graph.labels) > 1


def _is_missed(new_names: Sequence[str], results: set[str]) -> bool:
    """Where other names are found, a long list, such as a dataset's, is just not in this photo."""
    is_telling = len(new_names) <= _SHORT_LIST or not results
    return bool(new_names) and is_telling and results.isdisjoint(new_names)
