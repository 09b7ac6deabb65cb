"""Labelled boxes in YOLO, COCO and Pascal VOC folders. Nothing here needs torch."""

from edge.training.datasets.dataset import Dataset, Sample
from edge.training.datasets.reader import read_dataset

__all__ = ["Dataset", "Sample", "read_dataset"]
