"""Whether the relations of a scene graph line refer to their objects by position or by id.

The format says by position. But where objects have ids that differ from their positions, the
author may have meant either, and the wrong reading gives plausible, wrong triplets.
"""

import re
from collections import Counter
from collections.abc import Iterable
from typing import Any

from ..errors import SggError
from .source import Id, plain_id

KEY = "relations_refer_to"  # "position" or "id", in a line that states it
_ENDS = ("subject", "object")
_ID_KEY = re.compile(r"(obj|object|box|node|entity)?_?(id|idx|index)", re.IGNORECASE)


def possible_meanings(record: dict[str, Any]) -> set[str] | None:
    """Those of "position" and "id" that fit a line's relations, or None if the two are the same."""
    ids = _ids(record)
    if all(object_id in (None, position) for position, object_id in enumerate(ids)):
        return None
    references = {_plain(row.get(end)) for row in _rows(record, "relations") for end in _ENDS}
    if not references or None in references:  # decoding names what is missing
        return None
    targets: dict[str, set] = {"position": set(range(len(ids))), "id": set(_positions(ids))}
    return {meaning for meaning, valid in targets.items() if references <= valid}


def meaning_in_file(records: Iterable[dict[str, Any]]) -> str:
    """The one meaning that fits some line alone, if no line says otherwise."""
    evidence = [possible_meanings(record) or () for record in records if KEY not in record]
    meanings = {meaning for fitting in evidence if len(fitting) == 1 for meaning in fitting}
    if len(meanings) != 1:
        raise SggError(
            "the objects' ids are not their positions, and the file does not show which of the two "
            f'the relations refer to; add "{KEY}": "id" or "position" to each line'
        )
    return meanings.pop()


def replace_ids(record: dict[str, Any]) -> None:
    """Make a line's relations refer to positions in place of ids."""
    positions = _positions(_ids(record))
    for number, relation in enumerate(_rows(record, "relations")):
        for end in _ENDS:
            if (reference := _plain(relation.get(end))) not in positions:
                raise SggError(
                    f"the {end} of relation {number} is {reference!r}, which is the id of no "
                    "object, or of several"
                )
            relation[end] = positions[reference]


def _ids(record: dict[str, Any]) -> list[Id | None]:
    rows = _rows(record, "objects")
    key = min(filter(_ID_KEY.fullmatch, set().union(*rows)), key=_id_first, default="id")
    return [_plain(row.get(key)) for row in rows]


def _id_first(key: str) -> tuple[bool, int, str]:
    return not key.lower().endswith("id"), len(key), key


def _positions(ids: list[Id | None]) -> dict[Id | None, int]:
    uses = Counter(ids)
    return {key: row for row, key in enumerate(ids) if key is not None and uses[key] == 1}


def _rows(record: dict[str, Any], key: str) -> list[dict[str, Any]]:
    rows = record.get(key)
    return [row for row in rows if isinstance(row, dict)] if isinstance(rows, list) else []


def _plain(value: Any) -> Id | None:
    if isinstance(value, float) and value.is_integer():
        return int(value)
    return plain_id(value) if isinstance(value, int | str) else None
