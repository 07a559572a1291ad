"""What the writers share."""

from collections import Counter
from collections.abc import Callable
from operator import attrgetter
from pathlib import Path

import numpy as np

from ..errors import InputError
from ..graph import SceneGraph
from .annotations import Annotations
from .fields import encode_json
from .streams import open_bytes

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "'")


def guarded(cell: str) -> str:
    """The cell, with an apostrophe before it if a spreadsheet would run it as a formula."""
    return f"'{cell}" if cell.startswith(FORMULA_STARTS) else cell


def write_json(value: object, path: Path) -> None:
    """Write a value as one JSON document. Bytes are written as they are."""
    with open_bytes(path, "wb") as file:
        file.write(value if isinstance(value, bytes) else encode_json(value))


def plain_numbers(boxes: np.ndarray) -> list[list[float]]:
    """The (N, 4) boxes as lists, without the ".0" if all the numbers are whole."""
    whole = boxes.astype(np.int64)
    return (whole if (whole == boxes).all() else boxes).tolist()


def has_numeric_ids(annotations: Annotations) -> bool:
    """Whether each image has a number of its own, as COCO requires."""
    ids = {graph.image_id for graph in annotations.graphs if isinstance(graph.image_id, int)}
    return len(ids) == len(annotations.graphs)


def require_distinct_names(
    annotations: Annotations, name_of: Callable[[SceneGraph], str] = attrgetter("file_name")
) -> None:
    """Refuse entries with one name, for formats that would merge them."""
    for name, count in Counter(map(name_of, annotations.graphs)).most_common(1):
        if count > 1:
            problem = f"it has {count:,} entries, which the target format cannot keep apart"
            raise InputError(annotations.path, problem, f"image {name!r}")
