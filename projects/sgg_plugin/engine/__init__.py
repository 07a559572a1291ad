"""Training, the model folder, and inference with a stored model."""
