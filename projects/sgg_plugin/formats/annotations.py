"""What a reader returns."""

from dataclasses import dataclass, field
from pathlib import Path

from ..graph import SceneGraph, Vocabulary


@dataclass
class Annotations:
    """The content of an annotation file.

    Attributes:
        vocabulary: the file's own name lists in their order, or else the names in use.
        image_folders: where the graphs' `file_name`s may lie, in the order to try.
    """

    path: Path
    format: str
    graphs: list[SceneGraph]
    vocabulary: Vocabulary
    image_folders: list[Path] = field(default_factory=list)
