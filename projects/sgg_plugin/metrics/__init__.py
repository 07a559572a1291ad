"""Recall and average precision of scene graphs under five protocols, without torch."""

from .api import compare, evaluate
from .report import Comparison, Difference, Report

__all__ = ["Comparison", "Difference", "Report", "compare", "evaluate"]
