"""report.html: one self-contained page, with no scripts."""

from edge.offline.report.page import render_report

__all__ = ["render_report"]
