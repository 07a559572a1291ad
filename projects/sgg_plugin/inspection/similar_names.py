"""Names that probably mean one thing."""

import re
import unicodedata
from collections.abc import Iterator

from ..formats import Problem

_TYPO_LENGTHS = range(5, 40)  # shorter words differ by a letter all the time
_TYPO_USES, _COMMON_USES = 2, 5


def similar_names(counts: dict[str, int], kind: str) -> Iterator[Problem]:
    """Report names that differ from a commoner one in case, spacing or a plural, or by a typo.

    Args:
        counts: the uses of each name, most frequent first.
    """
    by_form: dict[str, str] = {}
    by_remainder: dict[str, str] = {}
    for name, count in counts.items():
        form = _plain_form(name)
        similar = by_form.setdefault(form, name)
        if similar == name and len(form) in _TYPO_LENGTHS and not re.search(r"\d", form):
            # Two words are one typo apart if dropping at most a letter from each makes them equal.
            remainders = [form[:cut] + form[cut + 1 :] for cut in range(len(form) + 1)]
            if count >= _COMMON_USES:
                by_remainder |= {rest: name for rest in remainders if rest not in by_remainder}
            elif 0 < count <= _TYPO_USES:
                similar = next(filter(None, map(by_remainder.get, remainders)), name)
        if similar != name:
            message = (
                f"used {count:,} times, it is close to {similar!r}, used {counts[similar]:,} times"
            )
            yield Problem("similar-names", f"{kind} name {name!r}", message)


def _plain_form(name: str) -> str:
    joined = re.sub(r"[\s_.\-']", "", unicodedata.normalize("NFKC", name).casefold()) or name
    return re.sub(r"(?<=\w\w[^s])s$", "", joined)
