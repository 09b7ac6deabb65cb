"""The cards task: finds water-sensitive cards, and measures their stains."""
