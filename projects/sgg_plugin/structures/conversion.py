"""From a model's tensors back to the one graph type."""

from typing import Any

import numpy as np
from torch import Tensor

from ..graph import SceneGraph


def to_scene_graph(model_input: dict[str, Any], output: dict[str, Any]) -> SceneGraph:
    """One image's output, under the name that its annotations use."""
    instances, relations, names = output["instances"], output["relations"], output["vocabulary"]
    height, width = instances.image_size
    return SceneGraph(
        file_name=model_input.get("graph_name") or model_input.get("file_name", ""),
        width=int(width),
        height=int(height),
        boxes=_floats(instances.pred_boxes.tensor).round(3),
        labels=[names.objects[label] for label in instances.pred_classes.tolist()],
        pairs=relations.pairs.cpu().numpy(),
        predicates=[names.predicates[predicate] for predicate in relations.predicates.tolist()],
        object_scores=_floats(instances.scores),
        relation_scores=_floats(relations.scores),
    )


def _floats(values: Tensor) -> np.ndarray:
    return values.detach().cpu().double().numpy()
