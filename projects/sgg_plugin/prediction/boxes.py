"""The user's own boxes, and which photo each set belongs to."""

import logging
import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import InputError, SggError
from ..formats import Annotations, read_annotations, repair_sizes
from ..formats.box_units import check_boxes
from ..formats.photos import PhotoFinder
from ..graph import SceneGraph
from .sources import ImageSource

# An annotation file, read or not; or one photo's SceneGraph, Instances or (N, 4) array.
Boxes = Any
Frames = dict[int | None, SceneGraph]


def attach_boxes(
    sources: list[ImageSource], boxes: Boxes, class_names: Sequence[str] | None = None
) -> list[ImageSource]:
    """The sources with their boxes. With no sources, each image that `boxes` annotates."""
    if class_names is not None and isinstance(boxes, str | os.PathLike | Annotations | SceneGraph):
        raise SggError(
            "class_names is for an array or Instances; these boxes hold their own labels"
        )
    if isinstance(class_names, str):
        raise SggError(f"class_names is a list of names, not the text {class_names!r}")
    if isinstance(boxes, str | os.PathLike):
        boxes = read_annotations(boxes)
    if isinstance(boxes, Annotations):
        files = _graphs_by_file(boxes)
        if sources:
            return _repair_sizes(_match(sources, files, boxes), boxes)
        paths = {graph.file_name: boxes.image_path(graph) for graph in boxes.graphs}
        sources = [ImageSource(name, paths[name], boxes=frames) for name, frames in files.items()]
        return _repair_sizes(sources, boxes)
    if len(sources) > 1 or any(source.is_video for source in sources):
        raise SggError("these boxes are one photo's; for several, give an annotation file")
    graph = _as_graph(boxes, class_names)
    [source] = sources or [ImageSource(graph.file_name)]
    return [replace(source, boxes={None: graph})]


def _as_graph(boxes: Boxes, class_names: Sequence[str] | None) -> SceneGraph:
    if hasattr(boxes, "get_fields"):
        graph = _from_instances(boxes, class_names)
    elif isinstance(boxes, SceneGraph):
        graph = boxes
    else:
        try:
            corners = np.array(boxes.tolist() if hasattr(boxes, "tolist") else boxes, float)
            corners = corners.reshape(len(corners), 4)
        except (TypeError, ValueError) as error:
            raise SggError(f"boxes must be rows of [x1, y1, x2, y2]: {error}") from error
        labels = [""] * len(corners) if class_names is None else list(class_names)
        if len(labels) != len(corners) or not all(isinstance(label, str) for label in labels):
            raise SggError(
                f"beside an array, class_names is one name for each of its {len(corners)} boxes, "
                'with "" for a box that the model should name'
            )
        graph = SceneGraph("image-0", boxes=corners, labels=list(map(str, labels)))
    if not (np.isfinite(graph.boxes).all() and (graph.boxes[:, 2:] >= graph.boxes[:, :2]).all()):
        raise SggError("boxes must be finite [x1, y1, x2, y2], with x1 <= x2 and y1 <= y2")
    if not (graph.width and graph.height):
        return graph  # its units are checked once the photo's size is known
    return check_boxes(graph)


def _from_instances(instances: Any, class_names: Sequence[str] | None) -> SceneGraph:
    fields = instances.get_fields()
    boxes = fields.get("pred_boxes", fields.get("gt_boxes"))
    classes = fields.get("pred_classes", fields.get("gt_classes"))
    if boxes is None:
        raise SggError("the Instances have neither pred_boxes nor gt_boxes")
    if classes is None and class_names is not None:
        raise SggError("class_names needs Instances with pred_classes or gt_classes")
    if classes is None:
        labels = [""] * len(boxes)
    elif class_names is not None and all(0 <= index < len(class_names) for index in classes):
        labels = [class_names[index] for index in classes]
    else:  # ids mean different things to different detectors, so a guess would mislabel
        raise SggError(
            "pass class_names with a name for each class id of the Instances, such as "
            "MetadataCatalog.get(dataset).thing_classes"
        )
    height, width = map(int, instances.image_size)
    corners = np.array(boxes.tensor.tolist()).reshape(-1, 4)
    scores = np.array(fields["scores"].tolist()) if "scores" in fields else None
    return SceneGraph("image-0", width, height, corners, labels, object_scores=scores)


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
                source.name = source.name if name.isdecimal() else name  # a COCO id is no name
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
