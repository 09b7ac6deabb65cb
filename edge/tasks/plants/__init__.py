"""Finds plants, counts each once, and times the nozzles."""
