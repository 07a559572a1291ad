"""Deciding whether two file names mean the same image."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from ..graph import SceneGraph

PHOTO_SUFFIXES = frozenset(
    [
        *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".tif", ".tiff", ".bmp", ".gif"),
        *(".ppm", ".pgm", ".pbm", ".pnm", ".jp2", ".avif", ".heic", ".heif"),
    ]
)
VIDEO_SUFFIXES = frozenset(
    [
        *(".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm"),
        *(".mpg", ".mpeg", ".wmv", ".flv", ".mts", ".ogv"),
    ]
)
_MAX_DEPTH = 32  # folders further out than this tell no two images apart


class Match(NamedTuple):
    """The name that fits a photo. Of two matches, the lesser is the closer.

    Attributes:
        moved: whether the name puts the photo in another folder than it is in.
        looseness: 0 as spelt, 1 without extension and letter case, 2 by COCO image id.
        depth: minus the number of folders that a moved photo still shares with the name.
        position: of the name in the index.
    """

    moved: bool
    looseness: int
    depth: int
    position: int


class ImageIndex:
    """Finds an image among `names`, even where one side has leading folders that the other lacks.

    "photos/a.jpg" and "a.jpg" are one image; "train/a.jpg" and "test/a.jpg" are two. Where
    several names fit equally well, none is taken.
    """

    def __init__(self, names: Iterable[str]) -> None:
        self.names = list(names)
        self._positions = {name: position for position, name in enumerate(self.names)}

    def find(self, name: str) -> int | None:
        """The position of the image that another annotation file calls `name`, or None."""
        if name in self._positions:
            return self._positions[name]
        positions = self._spelt.nested(normalised(name))
        return positions[0] if len(positions) == 1 else None

    def match(self, path: str, name: str) -> Match | None:
        """The name that fits a photo on disk: by path, then without extension, then by COCO id.

        Args:
            path: the photo's whole path, with "/" between folders.
            name: the end of `path` below the folder that the user named. The folders above may
                differ from the annotated ones, as they do once the photos have been moved.
        """
        spellings = (self._spelt, path), (self._bare, _bare_path(path))
        for looseness, (endings, key) in enumerate(spellings):
            if positions := endings.nested(key):
                return Match(False, looseness, 0, positions[0]) if len(positions) == 1 else None
        for looseness, (endings, key) in enumerate(spellings):
            positions, depth = endings.moved(key, name.count("/"))
            if positions:
                return Match(True, looseness, -depth, positions[0]) if len(positions) == 1 else None
        # COCO results know "COCO_val2014_000000000042.jpg" only as 42.
        image_id = re.sub(r"^(?:coco_\w+_)?0*(?=\d+$)", "", bare_name(base_name(path)))
        position = self._positions.get(image_id)
        return None if position is None else Match(False, 2, 0, position)

    @cached_property
    def _spelt(self) -> "_Endings":
        return _Endings([normalised(name) for name in self.names])

    @cached_property
    def _bare(self) -> "_Endings":
        return _Endings([_bare_path(path) for path in self._spelt.paths])


class _Endings:
    """Positions in a list of paths, by whole path and by each shorter ending."""

    def __init__(self, paths: list[str]) -> None:
        self.paths = paths
        self._whole: dict[str, list[int]] = defaultdict(list)
        self._shortened: dict[str, list[int]] = defaultdict(list)
        for position, path in enumerate(paths):
            self._whole[path].append(position)
            if "/" in path:
                for ending in endings_of(path)[1:]:
                    self._shortened[ending].append(position)

    def nested(self, path: str) -> list[int]:
        """The paths that equal `path`, or else end with it, or else are its longest ending."""
        if positions := self._whole.get(path) or self._shortened.get(path):
            return positions
        while path and path not in self._whole:
            path = path.partition("/")[2]
        return self._whole.get(path, [])

    def moved(self, path: str, min_folders: int) -> tuple[list[int], int]:
        """The paths that share the longest ending with `path`, and how many folders that has."""
        endings = endings_of(path)
        for longer, ending in pairwise(endings[: max(0, len(endings) - min_folders)]):
            if positions := self._shortened.get(ending):
                # If both train/ and test/ are listed, train/a.jpg must not match test/a.jpg.
                parent = posixpath.dirname(self.paths[positions[0]].removesuffix(f"/{ending}"))
                sibling = posixpath.dirname(posixpath.join(parent, longer))
                if len(positions) > 1 or sibling not in self._folders:
                    return positions, ending.count("/")
                break
        return [], 0

    @cached_property
    def _folders(self) -> set[str]:
        return {posixpath.dirname(path) for path in self.paths}


def image_name(graph: SceneGraph) -> str:
    """The file's name, with "#" and the number for a frame of a video."""
    return graph.file_name if graph.frame is None else f"{graph.file_name}#{graph.frame}"


def same_photo_key(file_name: str) -> str:
    """What the names that different datasets give to one photo have in common.

    Held-out splits are drawn from it, so a change would move photos between them.
    """
    name = bare_name(base_name(file_name))
    return re.sub(r"^coco_[a-z]+\d{4}_", "", name)  # COCO dropped this prefix in 2017


def normalised(name: str) -> str:
    """A path from any system with "/" between its folders, and no "./"."""
    return posixpath.normpath(name.replace("\\", "/"))


def base_name(name: str) -> str:
    """A path from any system without its folders."""
    return name.replace("\\", "/").rpartition("/")[2]


def bare_name(name: str) -> str:
    """A name without letter case or a photo's extension."""
    stem, dot, suffix = name.rpartition(".")
    is_photo = stem.strip(".") and (dot + suffix).lower() in PHOTO_SUFFIXES
    return (stem if is_photo else name).casefold()


def endings_of(path: str) -> list[str]:
    """A path and what is left as each folder is dropped: a/b.jpg -> [a/b.jpg, b.jpg]."""
    parts = path.split("/")[-_MAX_DEPTH:]
    return ["/".join(parts[start:]) for start in range(len(parts))]


def _bare_path(path: str) -> str:
    stem, dot, suffix = path.rpartition(".")
    return stem.casefold() if (dot + suffix).lower() in VIDEO_SUFFIXES else bare_name(path)
