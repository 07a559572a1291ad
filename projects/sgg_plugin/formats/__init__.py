"""Reading and converting annotations. A format's conventions end in its reader."""

from .annotations import Annotations, Problem
from .conversion import Conversion, convert
from .lines import from_dict, to_dict
from .reading import read_annotations
from .sizes import repair_sizes

__all__ = [
    "Annotations",
    "Conversion",
    "Problem",
    "convert",
    "from_dict",
    "read_annotations",
    "repair_sizes",
    "to_dict",
]
