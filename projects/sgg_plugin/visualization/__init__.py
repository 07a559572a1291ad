"""Views of a graph: text, tables, a picture, a node-link diagram and a web page."""

from importlib import import_module
from types import ModuleType
from typing import Any

from PIL import Image

from ..errors import needs_detectron2
from ..graph import SceneGraph
from ..images import Photo, load_photo
from .diagram import to_dot, to_networkx, to_svg
from .names import describe, instance_names
from .page import write_page
from .page_content import PageEntry
from .tables import to_pandas
from .text import to_text

__all__ = [
    "PageEntry",
    "describe",
    "draw_graph",
    "instance_names",
    "to_dot",
    "to_networkx",
    "to_pandas",
    "to_svg",
    "to_text",
    "write_page",
]


def draw_graph(
    photo: Photo, graph: SceneGraph | dict[str, Any], metadata: Any = None
) -> Image.Image:
    """The picture of a graph on its photo.

    Args:
        photo: a path, a PIL image or an RGB array.
        graph: a `SceneGraph` in the photo's pixels, or a model's output for the photo, as
            `model([inputs])[0]` and detectron2's `DefaultPredictor` give it.
        metadata: detectron2's, whose `thing_classes` name a plain detector's classes.
    """
    return _picture().draw_picture(load_photo(photo), graph, metadata)


def __getattr__(name: str) -> Any:
    if name != "GraphVisualizer":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return _picture().GraphVisualizer


def _picture() -> ModuleType:
    """Imported on first use, since the other views need no torch."""
    with needs_detectron2("Drawing"):
        return import_module(f"{__name__}.picture")
