"""The one graph type that every format is read into and every result is written from."""

from .scene_graph import SceneGraph
from .vocabulary import Vocabulary
