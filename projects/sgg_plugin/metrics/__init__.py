"""Recall and average precision of scene graphs under five protocols, without torch."""

from .api import compare, evaluate, evaluate_models
from .report import Comparison, Difference, Report
from .table import ResultTable

__all__ = [
    "Comparison",
    "Difference",
    "Report",
    "ResultTable",
    "compare",
    "evaluate",
    "evaluate_models",
]
