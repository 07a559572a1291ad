"""Training data with a detector's boxes added."""

from dataclasses import replace
from typing import Any, cast

import numpy as np
import torch
from detectron2.data import transforms as T
from detectron2.structures import Instances
from torch import nn
from tqdm import tqdm

from ..errors import InputError
from ..formats.annotations import Annotations
from ..graph import SceneGraph
from ..layers.fingerprint import settings_of, tensor_digest
from ..structures import Names
from .catalog import load_annotations, load_dataset_dicts, register_derived
from .mapper import SceneGraphMapper


def with_detections(
    name: str, detector: nn.Module, resize: T.Augmentation, min_score: float = 0.5
) -> str:
    """Register a dataset with a `Detector`'s boxes added to its own, and return its name.

    A model that reads no pixels then learns from loose boxes, and from the bystanders that
    annotators leave out, beside datasets that have no photos. The added boxes are model-labelled.
    """

    @torch.no_grad()
    def detect(_: Annotations) -> Annotations:
        records, annotations = load_dataset_dicts(name), load_annotations(name)
        mapper = SceneGraphMapper(name, is_train=False, augmentations=[resize])
        names = cast(Names, detector.names) or annotations.vocabulary.objects
        graphs = []
        for graph, record in zip(
            annotations.usable_graphs, tqdm(records, "Detecting"), strict=True
        ):
            try:
                image = mapper(record)["image"]
            except InputError:  # the loader that reads this photo reports it
                graphs.append(graph)
                continue
            [detections] = cast(Any, detector.eval()).detect([image], names).detections
            detections = detections[detections.scores >= min_score]
            height, width = image.shape[1:]
            detections.pred_boxes.scale(record["width"] / width, record["height"] / height)
            graph = _extended(graph, detections, names)
            known = [label in annotations.vocabulary.object_ids for label in graph.labels]
            graphs.append(graph.select_objects(known))
        return replace(annotations, graphs=graphs)

    settings = repr(settings_of([detector, resize, min_score]))
    digest = tensor_digest([*detector.parameters(), *detector.buffers()], settings)
    extended_name = register_derived(name, f"with_detections_{digest[:12]}", detect)
    load_annotations(extended_name)  # now, while the detector is as its hash says
    return extended_name


def _extended(graph: SceneGraph, detections: Instances, names: Names) -> SceneGraph:
    labels = [names[class_] for class_ in detections.pred_classes.tolist()]
    return replace(
        graph,
        boxes=np.concatenate([graph.boxes, detections.pred_boxes.tensor.numpy()]),
        labels=graph.labels + labels,
        is_crowd=None if graph.is_crowd is None else np.pad(graph.is_crowd, (0, len(labels))),
        object_fields={},
    )
