"""Tells the planner, for each frame, what its mode sprays, what it spares, and what was seen well."""

from collections.abc import Callable

import numpy as np

from edge.core.frames import Array
from edge.errors import InputError
from edge.models import DETECTOR
from edge.tasks.plants.crop_fit import Evidence
from edge.tasks.plants.finder import Found, PlantFinder
from edge.tasks.plants.ground_map import GroundObservation
from edge.tasks.plants.odometer import CameraMotion
from edge.tasks.plants.planner import NozzlePlanner
from edge.tasks.plants.settings import PlantSettings, TargetSettings
from edge.tasks.plants.view import TopView
from edge.tasks.plants.visibility import MIN_CONTRAST, MIN_STRETCHED_CONTRAST, PlantVisibility, visible_cells
from edge.vision.detector.boxes import NO_BOXES

# In confident boxes. A model that spares the crop must first show that it knows it. One that finds targets
# may rightly find none for long, and so is trusted until it shows otherwise.
_SPARING_DOUBT, _SPOT_DOUBT = 0.5, -1.0


class Targeting:
    def __init__(
        self,
        targets: TargetSettings,
        settings: PlantSettings,
        finder: PlantFinder,
        view: TopView,
        now_ns: Callable[[], int],
    ) -> None:
        self._mode, self._finder, self._view = targets.mode, finder, view
        if self._mode != "spot" and not finder.detector:
            if settings.model:
                raise InputError(
                    f"{self._mode} mode needs a model that knows the crop, and {settings.model.name} finds "
                    "any plant; give strawberry, or one from `edge model train detector`"
                )
            finder.use_detector(DETECTOR.path)
        self._classes = _chosen_classes(targets, finder.labels)
        # A crop plant that is missed is sprayed, so even a faint candidate is spared.
        spares_candidates = self._mode != "spot" and settings.min_score is None
        self._min_score = np.float32(0 if spares_candidates else finder.listed_score)
        self.needs_colour = finder.needs_colour or self._mode == "weeds"
        self.planner = NozzlePlanner(targets, view, now_ns)
        self._plant_visibility = PlantVisibility(view)

    def update(
        self,
        found: Found,
        picture: Array,
        green: Array | None,
        motion: CameraMotion | None,
        fit: Evidence,
        t_ns: int,
    ) -> None:
        """`picture` and `green` are the frame and its vegetation mask in the view."""
        view, finder, is_spot = self._view, self._finder, self._mode == "spot"
        boxes = found.boxes if finder.detector else NO_BOXES
        is_chosen = np.isin(boxes.class_id, self._classes) if self._classes else True
        xyxy = boxes.xyxy[(boxes.score >= self._min_score) & is_chosen]
        in_view = view.boxes(xyxy) if len(xyxy) else xyxy
        targets = np.zeros(picture.shape, bool) if green is None or self._mode == "avoid" else green > 0
        if finder.detector and self._mode != "avoid":
            targets = view.painted(in_view) if is_spot else targets & ~view.painted(in_view)

        is_seen, is_clear = np.zeros_like(view.usable), None
        if motion and found.is_usable and not (self.needs_colour and found.unreadable):
            min_contrast = MIN_STRETCHED_CONTRAST if finder.stretches_contrast else MIN_CONTRAST
            is_seen = visible_cells(picture, motion, min_contrast)
        if is_spot and found.vegetation and found.is_usable:
            is_clear = self._plant_visibility.clear_cells(found.picture, picture, targets, is_seen)

        misfit = fit.misfit(_SPOT_DOUBT if is_spot else _SPARING_DOUBT)
        observation = GroundObservation(is_seen, is_clear, targets, in_view, *view.truncated_ends(xyxy))
        self.planner.update(observation, motion, misfit, t_ns)


def _chosen_classes(targets: TargetSettings, labels: tuple[str, ...]) -> list[int]:
    known = ", ".join(labels) or "not named in its file"
    if unknown := [label for label in targets.labels or () if label not in labels]:
        raise InputError(f"targets.labels: the model has no class {unknown[0]!r}; its classes are {known}")
    if targets.mode == "weeds" and len(labels) > 1 and not targets.labels:
        raise InputError(f"targets.labels: name the classes that are the crop; the model's are {known}")
    return [index for index, label in enumerate(labels) if label in (targets.labels or ())]
