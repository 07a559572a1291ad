"""The user's own boxes, and which photo each set belongs to."""

import logging
import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..errors import InputError, SggError
from ..files import PathName
from ..formats import Annotations, read_annotations, repair_sizes
from ..formats.photos import PhotoFinder
from ..graph import SceneGraph
from .detections import as_graph, is_detections
from .sources import ImageSource

# An annotation file, read or not; what `as_graph` takes, for one photo; or a list of detections.
Boxes = Any
Frames = dict[int | None, SceneGraph]


def read_boxes(path: PathName, photos: Sequence[object], **options: Any) -> Annotations:
    """Read a file of boxes for these photos or folders, which give sizes that it depends on."""
    paths = [Path(photo) for photo in photos if isinstance(photo, str | os.PathLike)]
    folders = dict.fromkeys(photo if photo.is_dir() else photo.parent for photo in paths)
    return read_annotations(path, photo_folders=list(folders), **options)


def attach_boxes(
    sources: list[ImageSource], boxes: Boxes, class_names: Sequence[str] | None = None
) -> list[ImageSource]:
    """The sources with their boxes. With no sources, each image that `boxes` annotates."""
    if class_names is not None and isinstance(boxes, str | os.PathLike | Annotations | SceneGraph):
        raise SggError("class_names is for class ids or an array; these boxes hold their labels")
    if isinstance(class_names, str):
        raise SggError(f"class_names is a list of names, not the text {class_names!r}")
    if isinstance(boxes, str | os.PathLike):
        boxes = read_boxes(boxes, [source.path for source in sources])
    if isinstance(boxes, Annotations):
        files = _graphs_by_file(boxes)
        if sources:
            return _repair_sizes(_match(sources, files, boxes), boxes)
        paths = {graph.file_name: boxes.image_path(graph) for graph in boxes.graphs}
        sources = [ImageSource(name, paths[name], boxes=frames) for name, frames in files.items()]
        return _repair_sizes(sources, boxes)
    outputs = boxes if isinstance(boxes, list) and boxes and is_detections(boxes[0]) else [boxes]
    graphs = [as_graph(output, class_names) for output in outputs]
    sources = sources or [ImageSource(graph.file_name) for graph in graphs[:1]]
    # A folder's photos are in an order of ours, which the user's list need not have.
    is_ordered = len(sources) == 1 or not any(source.in_folder for source in sources)
    if len(sources) != len(graphs) or not is_ordered or any(source.is_video for source in sources):
        raise SggError(
            f"these boxes are for {len(graphs):,} of the photos; for several, give a list of "
            "photos and a list of a detector's outputs, or an annotation file"
        )
    return [
        replace(source, boxes={None: graph}) for source, graph in zip(sources, graphs, strict=True)
    ]


def _graphs_by_file(annotations: Annotations) -> dict[str, Frames]:
    files: dict[str, Frames] = defaultdict(dict)
    for graph in annotations.graphs:
        if files[graph.file_name].setdefault(graph.frame, graph) is not graph:
            raise InputError(annotations.path, f"the image {graph.file_name!r} is repeated")
    return files


def _match(
    sources: list[ImageSource], files: dict[str, Frames], annotations: Annotations
) -> list[ImageSource]:
    if any(source.path is None for source in sources):
        raise SggError("an image in memory has no name to look up; give it its own boxes")
    candidates = [source for source in sources if not source.problem]
    photos = [(source.path, source.name) for source in candidates if source.path]
    assigned = PhotoFinder(annotations.image_folders, files).assign(photos)
    if not assigned:
        raise InputError(
            annotations.path,
            f"none of its images is among the inputs, such as {sources[0].name!r}. To take every "
            "annotated image, with or without its photo, name no input",
        )
    for name, positions in assigned.items():
        for source in (candidates[position] for position in positions):
            if len(positions) > 1:
                source.problem = f"the boxes of {name!r} fit several photos by name"
            else:
                source.boxes = files[name]
                # Neither a COCO id nor a text file's stem is the photo's name.
                if not (name.isdecimal() or annotations.format == "yolo"):
                    source.name = name
    # A folder may hold other splits too, but a file that the user named must be annotated.
    kept = [source for source in sources if source.boxes or source.problem or not source.in_folder]
    if left_out := len(sources) - len(kept):
        message = f"Left out {left_out:,} files that are not in {annotations.path}."
        logging.getLogger(__name__).warning(message)
    for source in kept:
        if not (source.boxes or source.problem):
            source.problem = f"it is not in {annotations.path}"
    return kept


def _repair_sizes(sources: list[ImageSource], annotations: Annotations) -> list[ImageSource]:
    """Where a recorded size is not the photo's, repair it as training and evaluation do."""
    photos = [
        (source, source.boxes[None])
        for source in sources
        if source.path and source.boxes and None in source.boxes and source.path.is_file()
    ]
    graphs = [replace(graph, file_name=str(source.path)) for source, graph in photos]
    repaired = repair_sizes(replace(annotations, graphs=graphs, image_folders=[Path()]))
    by_path = {graph.file_name: graph for graph in repaired.usable_graphs}
    for source, _ in photos:
        if str(source.path) in by_path:
            source.boxes = {None: by_path[str(source.path)]}
        else:
            source.problem = "it cannot be read, or its size does not fit its boxes"
    return sources
