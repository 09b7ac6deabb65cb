"""Parses a detector's ONNX metadata, as edge and Ultralytics write it."""

import ast
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from edge.core.frames import Array

MAX_CLASSES = 100_000
# Of the threshold. A hold-out of a few easy pictures scores higher than the rest of its field will.
_MAX_CONFIDENT_RATIO = 1.4


class UnusableModel(Exception):
    """Why a model cannot serve as a detector. The message leaves out the file's name."""


class ScoreProfile(NamedTuple):
    """How sure a detector is on pictures like those it learned from."""

    # The score from which a box is a candidate, and from which it is confident.
    candidate_score: float
    confident_score: float
    # Of the candidates.
    confident_share: float

    @classmethod
    def of(cls, min_score: float, scores: Array | None = None) -> "ScoreProfile":
        """`scores` are of all its boxes on held-out pictures. Without them the profile is a lenient one."""
        if scores is None or not (scores >= min_score).any():
            return cls(min_score / 2, min_score, 0.3)
        confident = min(float(np.median(scores[scores >= min_score])), _MAX_CONFIDENT_RATIO * min_score)
        return cls(
            min_score / 2, confident, float((scores >= confident).sum() / (scores >= min_score / 2).sum())
        )


@dataclass(frozen=True)
class DetectorMetadata:
    labels: tuple[str, ...] = ()
    # Height and width that the model was trained or exported at.
    size: tuple[int, int] | None = None
    end2end: bool = False
    # Darknet's (width, height) pairs, three for each grid, finest grid first.
    anchors: Array | None = None
    # Thresholds chosen in training, which replace the defaults.
    min_score: float | None = None
    nms_iou: float | None = None
    profile: ScoreProfile | None = None


def parse_metadata(entries: dict[str, str]) -> DetectorMetadata:
    parsers: dict[str, Callable[[Any], Any]] = {"names": _labels, "imgsz": _size, "anchors": _anchors}
    parsers |= {"edge_min_score": _fraction, "edge_nms_iou": _fraction, "edge_scores": _profile}
    parsed: dict[str, Any] = {}
    for key in parsers.keys() & entries.keys():
        try:
            parsed[key] = parsers[key](ast.literal_eval(entries[key].strip()))
        except (ValueError, SyntaxError, TypeError) as error:
            raise UnusableModel(f"its metadata {key!r} cannot be read: {entries[key][:60]!r}") from error
    end2end = entries.get("end2end", "").lower() == "true" or "'nms': True" in entries.get("args", "")
    optional = map(parsed.get, ("anchors", "edge_min_score", "edge_nms_iou", "edge_scores"))
    return DetectorMetadata(parsed.get("names", ()), parsed.get("imgsz"), end2end, *optional)


def _fraction(value: Any) -> float:
    if not 0 <= value <= 1:
        raise ValueError
    return float(value)


def _profile(values: Any) -> ScoreProfile:
    return ScoreProfile(*map(_fraction, values))


def _labels(names: Any) -> tuple[str, ...]:
    pairs = names.items() if isinstance(names, dict) else enumerate(names)
    by_id = {int(class_id): str(name) for class_id, name in pairs}
    count = max(by_id, default=-1) + 1
    if isinstance(names, str) or count > MAX_CLASSES:
        raise ValueError
    return tuple(by_id.get(class_id, str(class_id)) for class_id in range(count))


def _size(imgsz: Any) -> tuple[int, int]:
    height, width = np.broadcast_to(imgsz, 2)
    return int(height), int(width)


def _anchors(anchors: Any) -> Array:
    return np.array(anchors, np.float32).reshape(-1, 3, 2)
