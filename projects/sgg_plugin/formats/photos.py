"""Finding photos on disk and reading their headers."""

import os
import re
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from .image_names import ImageIndex, Match, bare_name, base_name, endings_of, normalised

T = TypeVar("T")

# An absolute path, a URL or "../" tells where a photo was when it was annotated.
_ELSEWHERE = re.compile(r"/|\.\./|\w+:/")


class PhotoFinder:
    """Pairs annotated names with photos on disk, by the rules of `ImageIndex`.

    It looks names up in listings of the folders, which is far quicker than trying each path.

    Args:
        folders: where the photos may lie, in the order to try.
        annotated_names: all the names of one file, so that none gets the photo of another.
    """

    def __init__(self, folders: Iterable[Path], annotated_names: Iterable[str]) -> None:
        self._folders = [folder.absolute() for folder in folders if os.path.isdir(folder)]
        self._index = ImageIndex(dict.fromkeys(annotated_names))
        self._listings: dict[str, dict[str, list[tuple[Path, str]]]] = {}

    def find(self, file_name: str) -> Path | None:
        """The photo of an annotated name, or None if there is none or several fit equally."""
        path = normalised(file_name)
        namesakes = self._namesakes(path)
        for folder, name in namesakes:
            if name == base_name(path):
                return folder / name
        if len(namesakes) == 1 and self._name_counts[bare_name(base_name(path))] == 1:
            return Path(*namesakes[0])
        for ending in endings_of(path)[0 if namesakes else 1 :]:
            photos: list[tuple[Match, Path]] = []
            for folder, name in self._namesakes(ending):
                match = self._index.match(f"{folder.as_posix()}/{name}", ending)
                is_own = match and self._index.names[match.position] == file_name
                if match and is_own and (not match.moved or _ELSEWHERE.match(path)):
                    # The order of the folders settles only a name that is found whole.
                    if ending == path and photos and photos[0][1].parent != folder:
                        break
                    photos.append((match, folder / name))
            if photos:
                closest = _closest(photos)
                return closest[0] if len(closest) == 1 else None
        return None

    def assign(self, photos: Iterable[tuple[Path, str]]) -> dict[str, list[int]]:
        """Which of the user's photos each annotated name means.

        Args:
            photos: each one's path, and its name below the folder that the user named.

        Returns:
            For each name that fits a photo, the photo's position, or several that fit equally.
        """
        claims = defaultdict(list)
        for position, (path, name) in enumerate(photos):
            if match := self._index.match(normalised(os.path.abspath(path)), normalised(name)):
                claims[self._index.names[match.position]].append((match, position, path))
        assigned = {}
        for name, rivals in claims.items():
            # Where a match is in doubt, the photo that lies where the annotations say decides.
            if (len(rivals) > 1 or rivals[0][0].moved) and (own := self.find(name)):
                same = [rival for rival in rivals if own.resolve() == rival[2].resolve()]
                rivals = same or [rival for rival in rivals if not rival[0].moved]
            if rivals:
                assigned[name] = _closest([rival[:2] for rival in rivals])
        return assigned

    def _namesakes(self, path: str) -> list[tuple[Path, str]]:
        """The (folder, name) of the files at `path`, but for letter case and photo extensions."""
        subfolder, name = os.path.split(path)
        if subfolder not in self._listings:
            listing = self._listings[subfolder] = {}
            for folder in dict.fromkeys(folder / subfolder for folder in self._folders):
                for entry in os.listdir(folder) if os.path.isdir(folder) else []:
                    listing.setdefault(bare_name(entry), []).append((folder, entry))
        bare = bare_name(name)
        files = self._listings[subfolder].get(bare, [])
        return [file for file in files if file[1] == name or file[1].casefold() != bare]

    @cached_property
    def _name_counts(self) -> Counter[str]:
        return Counter(bare_name(base_name(name)) for name in self._index.names)


def _closest(candidates: list[tuple[Match, T]]) -> list[T]:
    least = min(distance for distance, _ in candidates)
    return [candidate for distance, candidate in candidates if distance == least]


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


def read_header(path: Path, must_be_complete: bool = False) -> Header:
    """Read a photo's size without decoding its pixels, and on request refuse a truncated one."""
    from PIL import ExifTags, Image  # slow to import

    from ..images import check_complete, open_photo

    with warnings.catch_warnings(action="ignore"), open_photo(path) as image:
        # The base method, because PNG's own decodes the image. Pillow turns TIFFs itself.
        exif = {} if image.format == "TIFF" else Image.Image.getexif(image)
        header = Header(image.size, exif.get(ExifTags.Base.Orientation, 1))
        if must_be_complete:
            check_complete(image, path)
    return header
