"""The model folder, and the classes that it may name."""

from .model_folder import DEFAULT_MODEL, ModelDescription, describe_model, load_model, save_model

__all__ = ["DEFAULT_MODEL", "ModelDescription", "describe_model", "load_model", "save_model"]
