"""Scores a model against labels. Nothing here needs torch."""

from edge.training.evaluation.predictions import predict
from edge.training.evaluation.scores import Scores, score

__all__ = ["Scores", "predict", "score"]
