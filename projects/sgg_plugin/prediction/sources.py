"""From what the user names to a list of photos and videos, each with a name of its own."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ..errors import InputError, SggError
from ..files import Outputs
from ..formats.image_names import PHOTO_SUFFIXES, VIDEO_SUFFIXES
from ..graph import SceneGraph
from ..graph.tracks import TRACK_ID
from ..images import InMemory, Photo
from .rankings import StoredRankings

Inputs = Photo | Iterable[Photo]

RUN_FILE = "sgg-run.json"  # marks a folder of results
PRODUCER = "predict"  # of its files, in the manifest
RESULT_FOLDERS = ("pictures", "diagrams", "features", "rankings", "annotated")


@dataclass
class ImageSource:
    """A photo or a video. With neither `path` nor `pixels`, it is annotations alone.

    Attributes:
        name: the results' `file_name`.
        in_folder: it was found in a folder, not named by the user.
        boxes: the user's objects by frame number, which is None for a photo.
        finished_frames: those that an earlier run has done.
        problem: why it cannot be used, where that is known before reading it.
        step: every Nth frame of a video is taken.
        is_tracked: its objects are followed from frame to frame.
        rankings: where a tracked video's run keeps the model's output.
    """

    name: str
    path: Path | None = None
    pixels: InMemory | None = None
    in_folder: bool = False
    boxes: dict[int | None, SceneGraph] | None = None
    finished_frames: set[int | None] = field(default_factory=set)
    problem: str | None = None
    step: int = 1
    is_tracked: bool = False
    rankings: StoredRankings | None = None

    @property
    def is_video(self) -> bool:
        """Whether the file's name is a video's."""
        return self.path is not None and self.path.suffix.lower() in VIDEO_SUFFIXES

    @property
    def has_tracks(self) -> bool:
        """Whether it is a video that is tracked, or whose boxes come with track ids."""
        has_ids = (TRACK_ID in graph.object_fields for graph in (self.boxes or {}).values())
        return self.is_tracked or (self.is_video and any(has_ids))

    def needs_frame(self, frame: int) -> bool:
        """Whether to predict this frame of the video."""
        has_boxes = self.boxes is None or frame in self.boxes
        return frame % self.step == 0 and frame not in self.finished_frames and has_boxes


def as_list(inputs: Inputs) -> list[Photo]:
    """One input or several as a list."""
    if isinstance(inputs, str | os.PathLike | InMemory):
        return [inputs]
    if hasattr(inputs, "read"):  # it would be taken for a list of its lines
        raise SggError("an open file is no input; pass its bytes, as file.read() gives them")
    return list(inputs)


def find_sources(inputs: Sequence[Photo]) -> list[ImageSource]:
    """The inputs' photos and videos, named by their path from the folder that holds them all."""
    sources, folders = [], []
    for position, photo in enumerate(inputs):
        if isinstance(photo, InMemory):
            sources.append(ImageSource(f"image-{position}", pixels=photo))
        elif not isinstance(photo, str | os.PathLike):
            raise SggError(f"an input is a path, bytes, an array or a PIL image, not {type(photo)}")
        elif (path := Path(os.path.abspath(photo))).is_dir():
            folders.append(path)
            files = [ImageSource("", file, in_folder=True) for file in _files_in(path)]
            sources += files or [ImageSource("", path, problem="it holds no photo and no video")]
        else:
            folders.append(path.parent)
            sources.append(ImageSource("", path))
    depth = len(Path(os.path.commonpath(folders)).parts) if folders else 0
    for source in sources:
        if source.path is not None:
            source.name = path_name(source.path.parts[depth:] or [source.path.name])
    return sources


def path_name(parts: Sequence[str]) -> str:
    """The path's parts as a `file_name`: valid Unicode, stripped as the reader will strip it."""
    return os.fsencode("/".join(parts)).decode(errors="backslashreplace").strip()


def _files_in(folder: Path) -> Iterator[Path]:
    """All that is below the folder, but for hidden files and the pictures of earlier runs."""

    def refuse(error: OSError) -> None:
        raise InputError(error.filename, error.strerror or "it cannot be listed")

    visited, results = set(), set()
    for parent, subfolders, names in os.walk(folder, onerror=refuse, followlinks=True):
        if (real := os.path.realpath(parent)) in visited:  # links can form a loop
            subfolders.clear()
            continue
        visited.add(real)
        subfolders[:] = sorted(name for name in subfolders if name[0] != ".")
        if RUN_FILE in names:
            results.update(listed := Outputs(parent, PRODUCER).paths())
            if not listed:  # release 0.1.0 kept no manifest
                subfolders[:] = [name for name in subfolders if name not in RESULT_FOLDERS]
        for name in sorted(names):
            suffix = os.path.splitext(name)[1].lower()
            is_media = suffix in PHOTO_SUFFIXES or suffix in VIDEO_SUFFIXES
            if name[0] != "." and is_media and (path := Path(parent, name)) not in results:
                yield path
