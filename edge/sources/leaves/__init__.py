"""Simulates a drop that spreads and dries on a leaf, with the true wet area of every frame."""
