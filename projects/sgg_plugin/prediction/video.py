"""The frames of a video file."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any

from PIL import Image

from ..errors import InputError, needs_detectron2
from ..limits import MAX_IMAGE_PIXELS

_COUNTED = {".mp4", ".m4v", ".mov", ".avi"}  # the others' frame counts are estimates


def count_frames(path: Path) -> int:
    """The number that the file states, or 0."""
    try:
        with _opened(path) as (_, stated):
            return stated
    except InputError:
        return 0


def read_frames(path: Path, wanted: Callable[[int], bool]) -> Iterator[tuple[int, Image.Image]]:
    """Each wanted frame, upright, with its number from 0."""
    with _opened(path) as (capture, stated):
        for number in count():
            if not capture.grab():
                break
            if wanted(number):
                decoded, pixels = capture.retrieve()
                if not decoded:
                    raise InputError(path, "it cannot be decoded", f"frame {number}")
                size = pixels.shape[1::-1]
                yield number, Image.frombytes("RGB", size, pixels, "raw", "BGR")
    # A clip trimmed without re-encoding states a few frames that it does not show.
    if number == 0 or (path.suffix.lower() in _COUNTED and number < 0.9 * stated):
        raise InputError(path, f"only {number:,} of its {stated:,} frames can be decoded")


@contextmanager
def _opened(path: Path) -> Iterator[tuple[Any, int]]:
    with needs_detectron2("Reading a video"):
        import cv2

    if not path.is_file():
        raise InputError(path, "No such file or directory")
    # An absolute path, so that FFmpeg takes no part of the name for a protocol.
    capture = cv2.VideoCapture(str(path.absolute()), cv2.CAP_FFMPEG)
    try:
        if not capture.isOpened():
            raise InputError(path, "not a video, or not in a format that can be read")
        width, height = map(capture.get, (cv2.CAP_PROP_FRAME_WIDTH, cv2.CAP_PROP_FRAME_HEIGHT))
        if width * height > MAX_IMAGE_PIXELS:
            raise InputError(path, f"a frame has more than {MAX_IMAGE_PIXELS:,} pixels")
        yield capture, max(int(capture.get(cv2.CAP_PROP_FRAME_COUNT)), 0)
    finally:
        capture.release()
