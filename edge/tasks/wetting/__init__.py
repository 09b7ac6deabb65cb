"""The wetting task: the wet area of every frame, and the figures of its curve."""
