"""What an annotation file holds, and what is wrong with it."""

from .report import Inspection, inspect
