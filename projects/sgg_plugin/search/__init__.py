"""Finding photos and spans of videos by what is in their graphs. It needs no torch."""

from .matches import Match, find
from .spans import Span, relation_spans
