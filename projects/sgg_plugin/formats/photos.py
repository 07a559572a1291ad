"""Finding photos on disk and reading their headers."""

import os
import re
import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path


class PhotoFinder:
    """Looks names up in listings of the folders, which is far quicker than trying each path."""

    def __init__(self, folders: Iterable[Path], annotated_names: set[str]) -> None:
        self._folders = [folder for folder in folders if os.path.isdir(folder)]
        self._annotated_names = annotated_names
        self._listings: dict[str, dict[str, list[tuple[Path, str]]]] = {}

    def find(self, file_name: str) -> Path | None:
        subfolder, name = os.path.split(os.path.normpath(file_name.replace("\\", "/")))
        if subfolder not in self._listings:
            self._listings[subfolder] = self._list(subfolder)
        alike = self._listings[subfolder].get(_bare(name), [])
        found = [entry for entry in alike if entry[1] == name] or [
            (folder, other)
            for folder, other in alike
            if _is_photo(other) and os.path.join(subfolder, other) not in self._annotated_names
        ]
        return Path(*found[0]) if found else None

    def _list(self, subfolder: str) -> dict[str, list[tuple[Path, str]]]:
        listing: dict[str, list[tuple[Path, str]]] = {}
        for folder in (folder / subfolder for folder in self._folders):
            for name in sorted(os.listdir(folder)) if os.path.isdir(folder) else []:
                listing.setdefault(_bare(name), []).append((folder, name))
        return listing


@dataclass(frozen=True)
class Header:
    """A photo's (width, height) as stored, and the EXIF orientation that turns it upright."""

    stored_size: tuple[int, int]
    orientation: int

    @property
    def size(self) -> tuple[int, int]:
        """The upright size, which is what detectron2 and viewers show."""
        width, height = self.stored_size
        return (height, width) if self.orientation in (5, 6, 7, 8) else (width, height)


def read_header(path: Path) -> Header:
    """Read a photo's size without decoding its pixels."""
    from PIL import ExifTags, Image

    from ..images import open_photo

    with warnings.catch_warnings(action="ignore"), open_photo(path) as image:
        # The base method, because PNG's own decodes the image. Pillow turns TIFFs itself.
        exif = {} if image.format == "TIFF" else Image.Image.getexif(image)
        return Header(image.size, exif.get(ExifTags.Base.Orientation, 1))


@cache
def _photo_suffixes() -> frozenset[str]:
    from ..images import PHOTO_SUFFIXES  # Pillow would slow the start of commands that need none

    return PHOTO_SUFFIXES


def _is_photo(name: str) -> bool:
    return os.path.splitext(name)[1].lower() in _photo_suffixes()


def _bare(name: str) -> str:
    """The name without letter case or a photo's extension."""
    return (os.path.splitext(name)[0] if _is_photo(name) else name).casefold()


def same_photo_key(file_name: str) -> str:
    """What the names that different datasets give to one photo have in common."""
    name = _bare(os.path.basename(file_name.replace("\\", "/")))
    return re.sub(r"^coco_[a-z]+\d{4}_", "", name)  # COCO dropped this prefix in 2017
