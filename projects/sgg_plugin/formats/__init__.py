"""Annotation formats, a module each. A format's conventions end in its reader."""

from .annotations import Annotations, Problem
from .reading import read_annotations

__all__ = ["Annotations", "Problem", "read_annotations"]
