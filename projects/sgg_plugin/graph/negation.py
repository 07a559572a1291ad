"""Refusing negated names.

A text encoder puts "not riding" next to "riding", so the model would report the opposite of what
it sees.
"""

import re
from collections.abc import Iterable

from ..errors import SggError
from .vocabulary import Vocabulary

# The patterns are matched against lower-case words with one space between them.
_NEGATION = re.compile(
    r"\b(not|no(?! ?\.? ?\d)|never|without|w/o|cannot|neither|nor|none|nothing|nobody|nowhere)\b"
    r"|n't\b|\b(ai|are|ca|could|did|do|does|had|has|have|is|should|was|were|wo|would)nt\b"
    r"|\b(lacks?|lacking|(absence|devoid) of|other than|anything but|except)\b|^[!~¬]"
)
_NEGATED_OBJECT = re.compile(r"^non \w+$|^nonperson$")  # unlike "non stick pan"
_NEGATED_PREDICATE = re.compile(
    r"\bnon|\b(missing|absent|free (of|from)|out of (contact|touch)|instead of|rather than)\b"
    r"|\b((fail|refus)(e|s|es|ed|ing)?|unable) to\b|\bdisconnected\b"
    r"|\bun ?(accompanied|attached|attended|connected|occupied|related|supported|touched)\b"
    r"|\b(nicht|keine?[mnrs]?|ohne|pas|sans|sin|não|sem|senza|niet|zonder|не|без)\b"
    r"|[不没沒未]|ない$"
)
# Things whose own name holds a negation.
_LITERAL_OBJECT = re.compile(
    r" (sign|signage|signal|signboard|notice|symbol|sticker|poster|zone|area)s?$"
    r"|\b(forget|touch) me nots?\b|\bno (bake|knead|show|till) \w"
)


def refuse_negations(
    objects: Iterable[str] | None, predicates: Iterable[str] | None, trained: Vocabulary
) -> None:
    """Raise `SggError` for a negated name, unless the model was `trained` on that very name."""
    for name in objects or ():
        if name not in trained.object_ids and _is_negated_object(_words(name)):
            raise _refusal("object", name)
    for name in predicates or ():
        if name not in trained.predicate_ids and _is_negated_predicate(_words(name)):
            raise _refusal("predicate", name)


def _is_negated_object(words: str) -> bool:
    has_negation = _NEGATION.search(words) or _NEGATED_OBJECT.search(words)
    return bool(has_negation) and not _LITERAL_OBJECT.search(words)


def _is_negated_predicate(words: str) -> bool:
    return bool(_NEGATION.search(words) or _NEGATED_PREDICATE.search(words))


def _words(name: str) -> str:
    """Lower-case words: "notRiding", "not_riding" and "Not-riding" all give "not riding"."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|[_\-\u2010-\u2015]", " ", name)
    return " ".join(re.sub("[\u2018\u2019\u02bc\u00b4`]", "'", spaced).lower().split())


def _refusal(kind: str, name: str) -> SggError:
    return SggError(
        f"the {kind} {name!r} is a negation, which the model would take for its opposite. "
        "Ask for the positive name, and look for the results that lack it"
    )
