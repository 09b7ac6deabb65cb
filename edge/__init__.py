"""Measures what a crop sprayer is really spraying."""
