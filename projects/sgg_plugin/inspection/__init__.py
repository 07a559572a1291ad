"""What an annotation file holds, and what is wrong with it."""

from .report import Report, inspect

__all__ = ["Report", "inspect"]
