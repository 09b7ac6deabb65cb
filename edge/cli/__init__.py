"""Thin commands. Heavy imports wait until a command runs."""
