"""Droplets in flight."""
