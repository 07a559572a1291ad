"""Pairing the images of two files by name."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property

from ..graph import SceneGraph

_MAX_DEPTH = 32  # folders further out than this tell no two images apart


class ImageIndex:
    """Finds an image among `names`, even where one side has leading folders that the other lacks.

    "photos/a.jpg" and "a.jpg" are one image; "train/a.jpg" and "test/a.jpg" are two.
    """

    def __init__(self, names: Iterable[str]) -> None:
        self._positions = {name: position for position, name in enumerate(names)}

    def find(self, name: str) -> int | None:
        """The position of the image, or None if no name fits or several fit equally."""
        if name in self._positions:
            return self._positions[name]
        whole, shortened = self._endings
        endings = _endings_of(name)
        found = whole.get(endings[0]) or shortened.get(endings[0])
        found = found or next((whole[ending] for ending in endings if ending in whole), [])
        return found[0] if len(found) == 1 else None

    @cached_property
    def _endings(self) -> tuple[dict[str, list[int]], dict[str, list[int]]]:
        whole, shortened = defaultdict(list), defaultdict(list)
        for name, position in self._positions.items():
            longest, *others = _endings_of(name)
            whole[longest].append(position)
            for ending in others:
                shortened[ending].append(position)
        return whole, shortened


def image_name(graph: SceneGraph) -> str:
    """The file's name, with "#" and the number for a frame of a video."""
    return graph.file_name if graph.frame is None else f"{graph.file_name}#{graph.frame}"


def base_name(name: str) -> str:
    return name.replace("\\", "/").rpartition("/")[2]


def _endings_of(name: str) -> list[str]:
    """a/b.jpg -> [a/b.jpg, b.jpg]."""
    parts = name.replace("\\", "/").removeprefix("./").split("/")[-_MAX_DEPTH:]
    return ["/".join(parts[start:]) for start in range(len(parts))]
