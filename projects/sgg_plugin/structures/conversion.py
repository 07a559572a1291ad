"""From a model's tensors back to the one graph type."""

from typing import Any

from torch import Tensor

from ..graph import SceneGraph


def to_scene_graph(model_input: dict[str, Any], output: dict[str, Any]) -> SceneGraph:
    """One image's output, under the name that its annotations use."""
    instances, relations, names = output["instances"], output["relations"], output["vocabulary"]
    height, width = instances.image_size
    fields = {name: _array(values) for name, values in relations.get_fields().items()}
    features = instances.get_fields().get("features")
    return SceneGraph(
        file_name=model_input.get("graph_name") or model_input.get("file_name", ""),
        width=int(width),
        height=int(height),
        boxes=_array(instances.pred_boxes.tensor).astype(float).round(3),
        labels=[names.objects[i] if i >= 0 else "" for i in instances.pred_classes.tolist()],
        pairs=fields.pop("pairs"),
        predicates=[names.predicates[i] for i in fields.pop("predicates")],
        object_scores=_array(instances.scores).astype(float),
        relation_scores=fields.pop("scores").astype(float),
        object_features=_array(features),
        relation_features=fields.pop("features", None),
        relation_fields=fields,
    )


def _array(values: Any) -> Any:
    if not isinstance(values, Tensor):
        return values
    return (values.float() if values.is_floating_point() else values).numpy(force=True)
