"""Batch runs over files, with their tables and reports."""

from edge.offline.analysis import analyze
from edge.offline.conditions import Conditions

__all__ = ["Conditions", "analyze"]
