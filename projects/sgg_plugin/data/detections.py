"""Training data with boxes as a detector gives them."""

from dataclasses import replace

import numpy as np
import torch
from detectron2.data import DatasetCatalog
from detectron2.data import transforms as T
from tqdm import tqdm

from ..formats.annotations import Annotations
from ..graph import SceneGraph
from ..modeling import Detector
from .catalog import load_annotations, load_dataset_dicts, register_scene_graphs
from .mapper import SceneGraphMapper


def with_detections(
    name: str, detector: Detector, resize: T.Augmentation, min_score: float = 0.5
) -> str:
    """Register a dataset with a detector's boxes added to its own, and return its name.

    A model that reads no pixels then learns from loose boxes, and from the bystanders that
    annotators leave out, beside datasets that have no photos. The added boxes are model-labelled.
    """

    def load() -> Annotations:
        records = load_dataset_dicts(name)
        annotations = load_annotations(name)
        mapper = SceneGraphMapper(name, is_train=False, augmentations=[resize])
        usable = annotations.usable_graphs
        graphs = [
            _extended(graph, detector, mapper(record)["image"], annotations, min_score)
            for graph, record in zip(usable, tqdm(records, "Detecting"), strict=True)
        ]
        return replace(annotations, graphs=graphs)

    extended_name = f"{name}_with_detections"
    if extended_name not in DatasetCatalog:
        register_scene_graphs(extended_name, load)
    return extended_name


@torch.no_grad()
def _extended(
    graph: SceneGraph,
    detector: Detector,
    image: torch.Tensor,
    annotations: Annotations,
    min_score: float,
) -> SceneGraph:
    [found] = detector.eval()([image]).detections
    found = found[found.scores >= min_score]
    width, height = graph.size_or_extent()
    found.pred_boxes.scale(width / image.shape[2], height / image.shape[1])
    names = detector.names or annotations.vocabulary.objects
    labels = [names[each] for each in found.pred_classes.tolist()]
    extended = replace(
        graph,
        boxes=np.concatenate([graph.boxes, found.pred_boxes.tensor.numpy()]),
        labels=graph.labels + labels,
        is_crowd=None if graph.is_crowd is None else np.pad(graph.is_crowd, (0, len(labels))),
    )
    known = annotations.vocabulary.object_ids
    return extended.select_objects([label in known for label in extended.labels])
