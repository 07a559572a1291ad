"""Scene graph generation as a detectron2 plugin."""

from importlib import import_module
from typing import Any

# Resolved on first use, so that importing the package loads neither numpy nor torch.
_HOMES = {
    "InputError": "errors",
    "SggError": "errors",
    "SceneGraph": "graph",
    "Vocabulary": "graph",
    "read_annotations": "formats",
    "convert": "formats",
    "to_dict": "formats",
    "from_dict": "formats",
    "evaluate": "metrics",
    "compare": "metrics",
    "evaluate_models": "metrics",
    "Report": "metrics",
    "inspect": "inspection",
    "load_model": "checkpoint",
    "Predictor": "prediction",
    "predict": "prediction",
    "predict_to_folder": "prediction",
    "view": "prediction",
    "finetune": "finetuning",
    "find": "search",
    "Match": "search",
    "relation_spans": "search",
    "Span": "search",
    "to_pandas": "visualization",
    "to_text": "visualization",
    "draw_graph": "visualization",
    "GraphVisualizer": "visualization",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
