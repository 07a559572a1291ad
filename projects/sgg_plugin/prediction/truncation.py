"""Telling that a video is cut short, which FFmpeg takes for its end."""

import re
import struct
import uuid
from pathlib import Path
from typing import Any

from ..errors import InputError

_AVI_UNKNOWN_LENGTH = 2**30  # what a writer that cannot seek leaves in the header
_WINDOW = 2**17  # holds an ASF header's start, and the longest Ogg page or MPEG packet
_ASF_FILE_PROPERTIES = uuid.UUID("8CABDCA1-A947-11CF-8EE4-00C00C205365").bytes_le
_ASF_BROADCAST, _OGG_END_OF_STREAM = 1, 4  # flags
_TS_PACKET_SIZES, _TS_SYNC = (188, 192, 204), b"G"


class PacketLog:
    """How far the packets of a PyAV container reach. `stream` is its video."""

    def __init__(self, container: Any, stream: Any) -> None:
        self._container, self._stream = container, stream
        self._seconds, self._video_packets, self._is_last_partial = 0.0, 0, False

    def add(self, packet: Any) -> None:
        """Note the next packet, of any stream."""
        if packet.size:
            start = packet.pts if packet.pts is not None else packet.dts or 0
            end = float((start + (packet.duration or 0)) * packet.time_base)
            self._seconds, self._is_last_partial = max(self._seconds, end), packet.is_corrupt
            self._video_packets += packet.stream.index == self._stream.index

    def require_whole(self, path: Path) -> None:
        """After the last packet, raise `InputError` if the file is cut short."""
        stream, problem = self._stream, f"it is cut short, at {self._seconds:.1f}"
        tolerance = 0.1 + 1.5 / (stream.average_rate or 1)  # the last frame may have no duration
        has_all_packets = 0 < stream.frames <= self._video_packets
        if self._seconds < (stated := self._stated_seconds()) - tolerance and not has_all_packets:
            raise InputError(path, f"{problem} of its {stated:.1f} seconds")
        if self._is_last_partial or _has_broken_end(path, self._container.format.name):
            raise InputError(path, f"{problem} seconds")

    def _stated_seconds(self) -> float:
        """The length that the header states, or 0 where FFmpeg only estimates it."""
        formats, frames = set(self._container.format.name.split(",")), self._stream.frames
        if "avi" in formats:  # FFmpeg shortens a truncated AVI's duration, but not its frame count
            return float(frames * self._stream.time_base) if frames < _AVI_UNKNOWN_LENGTH else 0
        return (self._container.duration or 0) / 1e6 if formats & {"mov", "matroska", "flv"} else 0


def _has_broken_end(path: Path, container_format: str) -> bool:
    """Whether the bytes show a cut, in the containers whose length FFmpeg estimates.

    MPEG's two state no length, so a cut exactly between their packets leaves a sound file.
    """
    size = path.stat().st_size
    with path.open("rb") as file:
        head = file.read(_WINDOW)
        file.seek(max(size - _WINDOW, 0))
        tail = file.read()
    match container_format:
        case "asf":
            return size < _stated_asf_size(head)
        case "ogg":
            return not _ends_with_last_page(tail)
        case "mpeg":
            return not _ends_with_whole_packet(tail)
        case "mpegts":  # a capture may begin within a packet, and a file may be padded
            is_synchronised = _TS_SYNC in (tail[-188:][:1], tail[-204:][:1])
            return not is_synchronised and all(size % length for length in _TS_PACKET_SIZES)
    return False


def _stated_asf_size(head: bytes) -> int:
    properties = head.partition(_ASF_FILE_PROPERTIES)[2].ljust(76, b"\0")
    size, flags = struct.unpack_from("<24xQ40xI", properties)
    return 0 if flags & _ASF_BROADCAST else size


def _ends_with_last_page(tail: bytes) -> bool:
    page = tail[tail.rfind(b"OggS\0") :]
    if len(page) < 27:  # the header, which ends with the number of segments
        return False
    segment_sizes = page[27 : 27 + page[26]]
    return bool(page[5] & _OGG_END_OF_STREAM) and len(page) >= 27 + page[26] + sum(segment_sizes)


def _ends_with_whole_packet(tail: bytes) -> bool:
    content_end = len(tail.rstrip(b"\0").removesuffix(b"\0\0\1\xb9"))  # without padding or end code
    headers = re.finditer(rb"\0\0\x01[\xbb-\xff](..)", tail, re.DOTALL)
    ends = (header.end() + int.from_bytes(header[1]) for header in headers)
    return any(content_end <= end <= len(tail) for end in ends)
