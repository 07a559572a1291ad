"""Telling from its bytes that a video is cut short, for containers whose length FFmpeg estimates.

MPEG's two containers state no length, so a cut exactly between two of their packets leaves a
sound file.
"""

import re
import struct
import uuid
from pathlib import Path

_WINDOW = 2**17  # holds an ASF header's start, and the longest Ogg page or MPEG packet
_ASF_FILE_PROPERTIES = uuid.UUID("8CABDCA1-A947-11CF-8EE4-00C00C205365").bytes_le
_ASF_BROADCAST, _OGG_END_OF_STREAM = 1, 4  # flags
_TS_PACKET_SIZES, _TS_SYNC = (188, 192, 204), b"G"


def is_truncated(path: Path, container_format: str) -> bool:
    """Whether a file ends before its container says. `container_format` is FFmpeg's name."""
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
