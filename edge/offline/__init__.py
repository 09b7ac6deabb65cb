"""Batch runs over files: tables and reports."""
