"""Measures, in the worker, how the flow of drops follows what the controller commands."""
