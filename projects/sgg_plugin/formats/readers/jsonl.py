"""Scene graph lines: this package's own format."""

from pathlib import Path

from ...errors import InputError
from .. import lines
from ..annotations import Annotations
from ..source import Source

BOX_ORDER = "xyxy"
HOLDS = {
    "object scores",
    "relation scores",
    "crowd flags",
    "region captions",
    "frame numbers",
    "frame times",
    "numeric image ids",
    "other image ids",
    "objects with another's label and box",
}
RESERVED_KEYS = lines.RESERVED_KEYS


def recognise(source: Source) -> bool:
    """Whether the file has a JSON object a line, or was evidently meant to."""
    if not source.is_json:  # reading then names the comment or fence that is in the way
        return source.has_json_line and b'"file_name"' in source.head
    return source.is_lines or "file_name" in source.keys


def read(source: Source) -> Annotations:
    """Read all lines. An index out of range is a fatal problem."""

    def on_dangling(error: InputError) -> None:
        # Fatal, because ends are positions: one past the end suggests that all are off by one.
        source.record = error.record or ""
        source.report("dangling-end", error.problem, fatal=True)

    return source.annotations(list(lines.read_lines(source.path, on_dangling)))


def write(annotations: Annotations, path: Path) -> None:
    """Write a line for each graph."""
    lines.write_lines(annotations.graphs, path)
