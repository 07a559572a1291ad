"""What Scene-Graph-Benchmark's two files of predictions share."""

from collections.abc import Iterator

from ..graph import SceneGraph
from .image_names import ImageIndex, base_name, normalised
from .source import Source


def name_images(source: Source, paths: list[str]) -> Iterator[tuple[str, SceneGraph | None]]:
    """For each path on the machine that predicted: a file name, and the dataset's graph or None."""
    graphs = source.dataset.graphs if source.dataset else []
    index = ImageIndex(graph.file_name for graph in graphs)
    are_distinct = len(set(map(base_name, paths))) == len(set(paths))
    for path in paths:
        if (position := index.find(path)) is not None:
            yield graphs[position].file_name, graphs[position]
        else:
            yield base_name(path) if are_distinct else path, None


def photo_folders(paths: list[str]) -> list[str]:
    """The folders of the paths, in case this is that machine."""
    return list(dict.fromkeys(normalised(path).rpartition("/")[0] for path in paths))
