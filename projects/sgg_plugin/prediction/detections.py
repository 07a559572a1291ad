"""One photo's boxes as other libraries give them. They are known by their fields, not imported."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..errors import SggError
from ..formats.box_orders import BOX_ORDERS, reorder
from ..formats.box_units import check_boxes
from ..graph import SceneGraph


class _Detections(NamedTuple):
    """N boxes.

    Attributes:
        classes: N ids or names.
        names: what the ids mean, if the detector says.
        size: (height, width) of the image whose pixels the boxes are in, if the detector says.
    """

    boxes: Any
    classes: Any = None
    scores: Any = None
    names: Mapping[int, str] | None = None
    size: Sequence[int] | None = None


def is_detections(value: object) -> bool:
    """Whether the value is one photo's output of a detector, as opposed to a row of numbers."""
    fields = ("get_fields", "orig_shape", "xyxy")
    return isinstance(value, Mapping) or any(hasattr(value, name) for name in fields)


def as_graph(boxes: Any, class_names: Sequence[str] | None) -> SceneGraph:
    """The graph of a `SceneGraph`, an (N, 4) array or a detector's output, with its boxes checked.

    Detectors' outputs are detectron2's `Instances`, torchvision's and transformers' dictionaries,
    Ultralytics' `Results` and supervision's `Detections`.
    """
    if isinstance(boxes, SceneGraph):
        graph = boxes
    elif is_detections(boxes):
        graph = _to_graph(_unpack(boxes), class_names)
    else:
        graph = _to_graph(_Detections(boxes), None)
        labels = graph.labels if class_names is None else list(class_names)
        if len(labels) != len(graph.boxes) or not all(isinstance(label, str) for label in labels):
            raise SggError(
                f"beside an array, class_names is one name for each of its {len(graph.boxes)} "
                'boxes, with "" for a box that the model should name'
            )
        graph.labels = list(map(str, labels))
    if not (np.isfinite(graph.boxes).all() and (graph.boxes[:, 2:] >= graph.boxes[:, :2]).all()):
        raise SggError("boxes must be finite [x1, y1, x2, y2], with x1 <= x2 and y1 <= y2")
    if not (graph.width and graph.height):
        return graph  # its units are checked once the photo's size is known
    return check_boxes(graph)


def _unpack(output: Any) -> _Detections:
    if hasattr(output, "get_fields"):
        fields = output.get_fields()
        if (boxes := fields.get("pred_boxes", fields.get("gt_boxes"))) is None:
            raise SggError("the Instances have neither pred_boxes nor gt_boxes")
        classes = fields.get("pred_classes", fields.get("gt_classes"))
        return _Detections(boxes.tensor, classes, fields.get("scores"), size=output.image_size)
    if isinstance(output, Mapping):
        if "instances" in output:
            return _unpack(output["instances"])
        if "boxes" not in output:
            raise SggError(f'a dictionary of detections needs "boxes", but has {list(output)}')
        classes = output.get("text_labels")
        classes = output.get("labels") if classes is None else classes
        return _Detections(output["boxes"], classes, output.get("scores"))
    if hasattr(output, "orig_shape"):  # Ultralytics' `Results`, or the `Boxes` in them
        parts = output, getattr(output, "boxes", None), getattr(output, "obb", None)
        if (boxes := next((part for part in parts if hasattr(part, "xyxy")), None)) is None:
            raise SggError("these results have no boxes; they are not a detector's")
        names = getattr(output, "names", None)
        return _Detections(boxes.xyxy, boxes.cls, boxes.conf, names, output.orig_shape)
    if not hasattr(output, "class_id"):
        raise SggError(f"boxes of the type {type(output).__name__} are not known; give an array")
    return _Detections(
        output.xyxy, output.data.get("class_name", output.class_id), output.confidence
    )


def _to_graph(detections: _Detections, class_names: Sequence[str] | None) -> SceneGraph:
    boxes, classes, scores, names, size = detections
    try:
        corners = np.array(_listed(boxes), float).reshape(len(boxes), 4)
    except (TypeError, ValueError) as error:
        raise SggError(f"boxes must be rows of [x1, y1, x2, y2]: {error}") from error
    if hasattr(boxes, "canvas_size"):  # torchvision's `BoundingBoxes`
        if (order := boxes.format.name.lower()) not in BOX_ORDERS:
            raise SggError(f"boxes in the format {boxes.format.name} are not known; convert them")
        corners, size = reorder(corners, "xyxy", order), boxes.canvas_size
    if classes is None and class_names is not None and len(corners):
        raise SggError("class_names names class ids, and these detections have none")
    if class_names is not None:
        names = dict(enumerate(class_names))
    classes = [""] * len(corners) if classes is None else _listed(classes)
    labels = [key if isinstance(key, str) else (names or {}).get(key) for key in classes]
    if (
        None in labels
    ):  # ids mean different things to different detectors, so a guess would mislabel
        raise SggError(
            "pass class_names with a name for each class id, such as "
            'MetadataCatalog.get(dataset).thing_classes or weights.meta["categories"]'
        )
    graph = SceneGraph("image-0", boxes=corners, labels=list(map(str, labels)))
    graph.object_scores = None if scores is None else np.array(_listed(scores), float)
    if len(labels) != len(corners) or (scores is not None and len(scores) != len(corners)):
        raise SggError("the detections' boxes, classes and scores differ in number")
    if size is not None:
        graph.height, graph.width = map(int, size)
    return graph


def _listed(values: Any) -> list:
    """A tensor on any device, an array or a sequence, as a list."""
    return values.tolist() if hasattr(values, "tolist") else list(values)
