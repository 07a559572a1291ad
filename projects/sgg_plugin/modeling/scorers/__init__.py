"""The pair scorers: one file or folder a method."""
