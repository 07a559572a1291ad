"""Views of a graph: text, a picture, a node-link diagram and a web page."""

from PIL import Image

from ..errors import needs_detectron2
from ..graph import SceneGraph
from ..images import Photo, load_photo
from .diagram import to_dot, to_networkx, to_svg
from .names import describe, instance_names
from .page import PageEntry, write_page

__all__ = [
    "PageEntry",
    "describe",
    "draw_graph",
    "instance_names",
    "to_dot",
    "to_networkx",
    "to_svg",
    "write_page",
]


def draw_graph(photo: Photo, graph: SceneGraph) -> Image.Image:
    """The picture of predictions or annotations, whose boxes are in the photo's pixels."""
    with needs_detectron2("Drawing"):  # the other views do without
        from .picture import GraphVisualizer

    visualizer = GraphVisualizer(load_photo(photo))
    visualizer.draw_graph(graph)
    return visualizer.to_image()
