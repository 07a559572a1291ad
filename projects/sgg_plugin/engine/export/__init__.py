"""A model's pair scorer, or its whole path from a photo to triplets, as an ONNX file."""

from .writing import export_onnx
