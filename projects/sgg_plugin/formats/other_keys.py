"""Spotting annotations under keys that no reader takes, which would leave the graphs empty."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from ..graph import SceneGraph
from .fields import JsonColumn

_RELATIONS_KEY = re.compile(r"(?<![a-z])(rels?|relation(ship)?s?|triple?t?s?|hois?)(?![a-z])")
_NAME_LIST_KEY = re.compile(r"categor|class|name|type|count|path|file|url")
_SUBJECT_KEY = re.compile(r"\b(sub|sbj|s\b|source|src|from|head)")
_OBJECT_KEY = re.compile(r"\b(obj|o\b|target|dst|to(\b|_)|tail)")


def holds_relations(key: str, value: Any) -> bool:
    """Whether a JSON value seems to be relations, by its key's name or its first entry's shape."""
    if not value or not isinstance(value, list | dict | str):
        return False
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", key).lower()
    if _RELATIONS_KEY.search(words) and not _NAME_LIST_KEY.search(words):
        return not isinstance(value, str) or value.startswith(("[", "{"))
    if isinstance(value, dict):  # relations by id, or a whole graph under one key
        return holds_relations("", list(value.values())[:1]) or any(
            holds_relations(str(name), inner) for name, inner in list(value.items())[:20]
        )
    if isinstance(entry := value[0], dict):
        keys = " ".join(map(str, entry)).lower()
        return "predicate" in keys or bool(_SUBJECT_KEY.search(keys) and _OBJECT_KEY.search(keys))
    if not isinstance(entry, list) or len(entry) != 3:
        return False
    types = list(map(type, entry))
    return (types.count(int), types.count(str)) in ((2, 1), (0, 3)) or words in ("edges", "links")


def holds_objects(key: str, value: Any) -> bool:
    """Whether a JSON value seems to be objects with boxes."""
    if not value or not isinstance(value, list):
        return False
    return any(
        "box" in name.lower() for name in (value[0] if isinstance(value[0], dict) else [key])
    )


def first_values(graphs: Iterable[SceneGraph]) -> Iterator[tuple[str, Any]]:
    """The name of each further field of images and objects, with its first list or dictionary."""
    names = set()
    for graph in graphs:
        columns = [(name, [value]) for name, value in graph.image_fields.items()]
        for name, column in [*columns, *graph.object_fields.items()]:
            for value in () if name in names or isinstance(column, JsonColumn) else column:
                if isinstance(value, list | dict) and value:
                    names.add(name)
                    yield name, value
                    break
