"""Trains and prunes whole-frame detectors."""
