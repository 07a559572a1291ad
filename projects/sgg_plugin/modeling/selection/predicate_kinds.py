"""What the short graph knows of English predicates. Any other word counts as an action."""

from functools import lru_cache
from typing import NamedTuple


def _words(text: str) -> frozenset[str]:
    return frozenset(" ".join(word.split()) for word in text.split(","))


_EMPTY = _words("no interaction, no relation")
_VAGUE = _words(
    "near, next to, by, beside, adjacent to, close to, with, and, of, around, interact with"
)
# Boxes alone suggest these for a great many pairs, and say little about whether they hold.
_DEPTH = _words("behind, in front of, in the front of")
_GAZE = _words("look, look at, looking at, watch, watching")
_PLAIN = _words("on, in, at, has, have, above, over, below, under, beneath")

_SUPPORTED = _words(
    """on, on top of, on the top of, ride, riding, sit on, sitting on, stand on, standing on,
    lying on, skiing on, surfing on, skating on, snowboarding on"""
)
# For each direction, the predicates that put the subject first and those that put it last.
_DIRECTIONS = [
    (_SUPPORTED | {"above", "over"}, _words("below, under, beneath, underneath")),
    (_words("in front of, in the front of"), _words("behind, in back of")),
    (
        _words("left of, on the left of, to the left of"),
        _words("right of, on the right of, to the right of"),
    ),
    (_words("in, inside, inside of"), _words("contain, containing")),
]
_CONVERSES = {
    **{word: word for word in _VAGUE - {"of", "around"}},
    "behind": "in front of",
    "in front of": "behind",
    "above": "under",
    "under": "above",
}
_OWNING = _words(
    """wear, wears, wearing, hold, holds, holding, carry, carrying, has, have, swinging,
    talking on, skiing on, skating on, snowboarding on"""
)


class Kind(NamedTuple):
    """What the rules know of one predicate.

    Attributes:
        worth: the share of its score that a triplet keeps.
        is_general: an action would say the same and more, as "riding" does for "on".
        is_vague: it holds for nearly any two things.
        is_spatial: the boxes' places alone can bear it out.
        is_gaze: its subject can do it to one thing at a time.
        converse: what says the same from the object's side.
        owns_object, rests_on_object: its object has one owner; its subject has one support.
        direction, is_reversed: which order it puts its ends in, if any, and which way round.
    """

    worth: float
    is_general: bool
    is_vague: bool
    is_spatial: bool
    is_gaze: bool
    converse: str | None
    owns_object: bool
    rests_on_object: bool
    direction: int | None
    is_reversed: bool

    @property
    def is_action(self) -> bool:
        return self.worth == 1 and not self.is_general


@lru_cache(maxsize=4096)
def kind_of(predicate: str) -> Kind:
    """Look a predicate up in the word lists."""
    word = predicate.casefold().replace("_", " ")
    worths = [(_EMPTY, 0.0), (_VAGUE, 0.5), (_DEPTH | _GAZE, 0.7)]
    directions = [index for index, (first, last) in enumerate(_DIRECTIONS) if word in first | last]
    return Kind(
        worth=next((worth for words, worth in worths if word in words), 1.0),
        is_general=word in _VAGUE or word in _PLAIN,
        is_vague=word in _VAGUE,
        is_spatial=word in _VAGUE | _DEPTH | _PLAIN and word not in _OWNING,
        is_gaze=word in _GAZE,
        converse=_CONVERSES.get(word),
        owns_object=word in _OWNING,
        rests_on_object=word in _SUPPORTED,
        direction=directions[0] if directions else None,
        is_reversed=any(word in last for _, last in _DIRECTIONS),
    )
