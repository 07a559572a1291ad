"""The model folder: all that prediction needs, and nothing that runs code."""

from .loading import DEFAULT_MODEL, load_model, load_scene_graph_model
from .saving import describe_model, save_model
