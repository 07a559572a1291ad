"""A copy of a video with its graphs drawn on it, as H.264 in MP4, which every player shows."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from fractions import Fraction
from itertools import chain
from pathlib import Path

import av
import numpy as np
from tqdm import tqdm

from ..errors import InputError
from ..graph import SceneGraph
from ..visualization.frame_painter import FramePainter, Keyframe
from .prefetch import prefetch
from .video import count_frames, frame_rate, read_pixels

_MAX_FRAME_RATE = 30
_HOLD_SECONDS = 1  # a frame that is further from every graph shows none
_TICKS_PER_SECOND = 90_000
_ENCODER_OPTIONS = {
    "preset": "superfast",
    "tune": "zerolatency",  # no look-ahead, which costs a fifth of the time
    "crf": "25",
    # FFmpeg converts RGB with this matrix, and players would assume another for large frames.
    "colorspace": "smpte170m",
    "color_range": "tv",
}


def write_annotated_video(video: Path, graphs: Sequence[SceneGraph], output: Path) -> None:
    """Draw the graphs, which are in order of time, on the frames that the video has."""
    rate = frame_rate(video) or _MAX_FRAME_RATE
    step = -(-round(rate) // _MAX_FRAME_RATE) or 1
    painter = FramePainter(graphs[0].size_or_extent())
    # With its index at the front, a browser plays the file while it loads.
    with av.open(
        str(output.absolute()), "w", "mp4", options={"movflags": "faststart"}
    ) as container:
        stream = container.add_stream(
            "libx264", Fraction(rate / step).limit_denominator(1001), dict(_ENCODER_OPTIONS)
        )
        encoder, last_tick = stream.codec_context, -1
        (encoder.width, encoder.height), encoder.pix_fmt = painter.size, "yuv420p"
        encoder.time_base = Fraction(1, _TICKS_PER_SECOND)
        frames = prefetch(_painted(video, graphs, painter, step), depth=2)
        total = len(range(0, count_frames(video), step))
        for seconds, pixels in tqdm(frames, "video", total, leave=False, delay=2, disable=None):
            frame = av.VideoFrame.from_numpy_buffer(pixels, "rgb24")
            # The source's own times, since its frame rate may vary.
            frame.pts = last_tick = max(round(seconds * _TICKS_PER_SECOND), last_tick + 1)
            frame.time_base = encoder.time_base
            container.mux(stream.encode(frame))
        container.mux(stream.encode())


def _painted(
    video: Path, graphs: Sequence[SceneGraph], painter: FramePainter, step: int
) -> Iterator[tuple[float, np.ndarray]]:
    """Each frame's time and pixels. It shows the nearer graph, on its way to the other."""
    keyframes = ((graph.frame_seconds or 0, painter.lay_out(graph)) for graph in graphs)
    timeline = chain(keyframes, [(np.inf, None)])
    earlier: tuple[float, Keyframe | None] = -np.inf, None
    later = next(timeline)
    with suppress(InputError):  # prediction has reported the damage
        for _, pixels, seconds in read_pixels(video, lambda n: n % step == 0, painter.photo_size):
            while later[0] <= seconds:
                earlier, later = later, next(timeline)
            (time, nearer), (_, other) = sorted([earlier, later], key=lambda x: abs(x[0] - seconds))
            distance = abs(time - seconds)
            share = distance / (later[0] - earlier[0])
            shown = nearer if distance <= _HOLD_SECONDS else None
            yield seconds, painter.paint(pixels, shown, other, share)
