"""The model folder: all that prediction needs, and nothing that runs code."""

from .loading import DEFAULT_MODEL, load_model, load_scene_graph_model
from .saving import ModelDescription, describe_model, save_model

__all__ = [
    "DEFAULT_MODEL",
    "ModelDescription",
    "describe_model",
    "load_model",
    "load_scene_graph_model",
    "save_model",
]
