"""Finds plants with the user's own detector."""
