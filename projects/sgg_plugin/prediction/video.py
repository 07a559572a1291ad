"""The frames of a video file."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from ..errors import InputError
from ..limits import MAX_IMAGE_PIXELS
from .truncation import PacketLog

SAMPLES_PER_SECOND = 3  # how many frames are tracked, by default
_MIN_SAMPLES = 30  # a short clip costs little, and needs its frames for smoothing
_TIMED_PACKETS = 100

# By the signs of the display matrix's (a, b, c, d), which shows (x, y) at (ax + cy, bx + dy).
_TO_UPRIGHT = {
    (-1, 0, 0, 1): Image.Transpose.FLIP_LEFT_RIGHT,
    (1, 0, 0, -1): Image.Transpose.FLIP_TOP_BOTTOM,
    (0, -1, 1, 0): Image.Transpose.ROTATE_90,
    (-1, 0, 0, -1): Image.Transpose.ROTATE_180,
    (0, 1, -1, 0): Image.Transpose.ROTATE_270,
    (0, 1, 1, 0): Image.Transpose.TRANSPOSE,
    (0, -1, -1, 0): Image.Transpose.TRANSVERSE,
}
_SWAPS_SIDES = {transpose for matrix, transpose in _TO_UPRIGHT.items() if matrix[0] == 0}


class VideoFrame(NamedTuple):
    """An upright frame, and the time from the file's start at which a player shows it."""

    number: int
    photo: Image.Image
    seconds: float


class _Clock:
    """Gives the time of each frame. It must see all of them, in order."""

    def __init__(self, container: Any, stream: Any) -> None:
        # AVI stores only decoding times, which lag by a fixed number of frames.
        self._is_avi = container.format.name == "avi"
        self._start = None if self._is_avi else (container.start_time or 0) / 1e6
        self._time_base, self._step = stream.time_base, 1 / float(stream.guessed_rate or 25)
        self._seconds = -self._step

    def advance(self, frame: Any) -> float:
        if (ticks := frame.dts if self._is_avi else frame.pts) is None:
            self._seconds += self._step
        else:
            seconds = float(ticks * self._time_base)
            self._start = seconds if self._start is None else self._start
            self._seconds = seconds - self._start
        return round(max(self._seconds, 0.0), 3)


def count_frames(path: Path) -> int:
    """An estimate from the video's header, for progress bars, or 0."""
    try:
        with _open_video(path) as (container, stream):
            seconds = (stream.duration or 0) * stream.time_base or (container.duration or 0) / 1e6
            estimate = round(seconds * (stream.average_rate or stream.guessed_rate or 0))
            return min(estimate, stream.frames or estimate)
    except InputError:
        return 0


def frame_rate(path: Path) -> float:
    """The mean number of frames a second, or 0 if the video cannot be read."""
    try:
        with _open_video(path) as (container, stream):
            # Without a frame count the header is a guess: 1,000 for a browser's recording.
            packets = islice(container.demux(stream), 0 if stream.frames else _TIMED_PACKETS)
            ticks = [packet.pts for packet in packets if packet.pts is not None]
            if len(steps := np.diff(np.unique(ticks))) > 1:
                return float(1 / (np.median(steps) * stream.time_base))
            return float(stream.average_rate or stream.guessed_rate or 0)
    except InputError:
        return 0


def default_step(path: Path) -> int:
    """The step between the frames that are tracked, unless the user chooses one."""
    step = round(frame_rate(path)) // SAMPLES_PER_SECOND
    if frame_count := count_frames(path):
        step = min(step, frame_count // _MIN_SAMPLES)
    return max(step, 1)


def read_frames(path: Path, is_needed: Callable[[int], bool]) -> Iterator[VideoFrame]:
    """Each needed frame. Numbers count from 0.

    A damaged or truncated video gives the frames that it has, and then raises `InputError`.
    """
    for number, pixels, seconds in read_pixels(path, is_needed):
        yield VideoFrame(number, Image.fromarray(pixels), seconds)


def read_pixels(
    path: Path, is_needed: Callable[[int], bool], size: tuple[int, int] | None = None
) -> Iterator[tuple[int, np.ndarray, float]]:
    """As `read_frames`, with RGB arrays that are scaled to an upright (width, height) if given."""
    from av import FFmpegError
    from av.video.reformatter import VideoReformatter

    with _open_video(path) as (container, stream):
        packets, frame_count, first_bad_frame = PacketLog(container, stream), 0, None
        clock, converter = _Clock(container, stream), VideoReformatter()
        for packet in container.demux():  # of all streams, as the sound may outlast the picture
            packets.add(packet)
            if packet.stream.index != stream.index:
                continue
            try:
                frames = packet.decode()
            except FFmpegError:  # harmless before the first frame: a cut may precede a key frame
                frames, first_bad_frame = [], first_bad_frame or frame_count
            for frame in frames:
                if frame_count == 0:  # once: older PyAV keeps a frame whose side data was read
                    transpose = _transpose_to_upright(frame)
                    width, height = size or (None, None)
                    if transpose in _SWAPS_SIDES:
                        width, height = height, width
                seconds = clock.advance(frame)
                if is_needed(frame_count):
                    pixels = converter.reformat(frame, width, height, "rgb24").to_ndarray()
                    if transpose is not None:
                        pixels = np.asarray(Image.fromarray(pixels).transpose(transpose))
                    yield frame_count, pixels, seconds
                frame_count += 1

        packets.require_whole(path)
        if first_bad_frame or not frame_count:
            raise InputError(path, "it cannot be decoded", f"frame {first_bad_frame or 0}")


@contextmanager
def _open_video(path: Path) -> Iterator[tuple[Any, Any]]:
    """PyAV's container and its main video stream."""
    import av  # slow to import

    if not path.is_file():
        raise InputError(path, "No such file or directory")
    # Before version 19, a title that is not UTF-8 is an error by default.
    options: Any = {"metadata_errors": "ignore"} if int(av.__version__.split(".")[0]) < 19 else {}
    try:
        # An absolute path, so that FFmpeg takes no part of the name for a protocol.
        container = av.open(str(path.absolute()), **options)
    except av.FFmpegError as error:
        raise InputError(path, "not a video, or not in a format that can be read") from error
    with container:
        stream: Any = container.streams.best("video")
        if stream is None or stream.codec_context is None:
            raise InputError(path, "not a video, or not in a format that can be read")
        decoder = stream.codec_context
        if decoder.width * decoder.height > MAX_IMAGE_PIXELS:
            raise InputError(path, f"a frame has more than {MAX_IMAGE_PIXELS:,} pixels")
        decoder.options["max_pixels"] = str(MAX_IMAGE_PIXELS)  # sizes can change
        decoder.thread_type = "AUTO"
        try:
            yield container, stream
        except av.FFmpegError as error:
            raise InputError(path, f"it is damaged: {error.strerror}") from error


def _transpose_to_upright(frame: Any) -> Image.Transpose | None:
    if (side_data := frame.side_data.get("DISPLAYMATRIX")) is None:
        return None
    matrix = np.frombuffer(side_data, np.int32)[[0, 1, 3, 4]]
    return _TO_UPRIGHT.get(tuple(np.rint(matrix / (np.abs(matrix).max() or 1)).tolist()))
