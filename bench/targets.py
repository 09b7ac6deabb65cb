"""Simulated passes, scored by where the spray lands."""

import math
from collections import Counter
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from .field import HEIGHT_PX, M_PER_PX, Field, PinholeCamera, Pose, drawn_field, scattered_plants, tiled_field
from .options import Options
from .sprayer import STEP_M, Sprayer, captures, plant_widths_m, true_runs

# A speed in m/s, and the length of its pass: in metres of drawn field, and in real tiles.
PASSES = {0.2: 5, 0.5: 10, 1.0: 20, 2.0: 30, 3.0: 35}
MODES, DETECTORS = ("spot", "avoid"), ("right boxes", "strawberry detector")
_VIEWS = dict(zip(DETECTORS, ({}, {"model": "strawberry"}), strict=True))
_TOLERANCE_M = 0.02
_HALF_VIEW_M = HEIGHT_PX * M_PER_PX / 2
_SEED = 8000


class PassScore:
    """A target is a stretch that a faultless sprayer would spray: plants with their margin, or the rest."""

    def __init__(self) -> None:
        self._sums: dict[str, Any] = Counter()
        self._edge_errors_m: list[float] = []

    def add(self, sprayer: Sprayer, field: Field, doses: Any, scored: slice, speed_m_s: float) -> None:
        settings, sums, is_sprayed = sprayer.settings, self._sums, doses[:, scored] > 0
        plants = plant_widths_m(field, settings)[:, scored]
        is_wanted = (plant_widths_m(field, settings, settings.margin_m)[:, scored] > 0) == (
            settings.mode == "spot"
        )
        last = sprayer.plans[-1][1]
        sums.update(plant=plants.sum(), plant_hit=plants[is_sprayed].sum(), late=last["late"])
        sums.update(
            wanted=is_wanted.sum(), wanted_hit=(is_wanted & is_sprayed).sum(), sprayed=is_sprayed.sum()
        )
        sums.update(plants=len(field.plants_m), counted=sprayer.plants_counted)
        slack = round(_TOLERANCE_M / STEP_M)
        # No valve can follow a stretch or a gap that goes by within its lag.
        shortest = speed_m_s * settings.open_lag_s / STEP_M + slack
        for wanted, sprayed in zip(is_wanted, is_sprayed, strict=True):
            ideal, real = true_runs(wanted), true_runs(sprayed)
            for start, end in ideal[np.diff(ideal).ravel() > 2 * slack]:
                sums.update(targets=1, covered=bool(sprayed[start + slack : end - slack].all()))
            runs = np.diff(ideal.ravel(), prepend=0, append=len(wanted))
            for index in np.flatnonzero(np.minimum(runs[:-1], runs[1:]) > shortest):
                errors = np.abs(real[:, index % 2] - ideal.flat[index])
                self._edge_errors_m.append(errors.min(initial=len(wanted)) * STEP_M)

    def figures(self) -> dict[str, Any]:
        sums, errors_m = self._sums, np.array(self._edge_errors_m or [math.nan])

        def percent(part: str, whole: str) -> float:
            return 100 * sums[part] / sums[whole] if sums[whole] else math.nan

        return {
            "targets": sums["targets"],
            "targets_covered_pct": percent("covered", "targets"),
            "edges": len(self._edge_errors_m),
            "edges_within_2_cm_pct": 100 * float(np.mean(errors_m <= _TOLERANCE_M)),
            "edge_error_cm_median": 100 * float(np.median(errors_m)),
            "edge_error_cm_most": 100 * float(errors_m.max()),
            "plant_area_sprayed_pct": percent("plant_hit", "plant"),
            "target_area_sprayed_pct": percent("wanted_hit", "wanted"),
            "spray_on_target_pct": percent("wanted_hit", "sprayed"),
            "late": sums["late"],
            "plants": sums["plants"],
            "plants_counted": sums["counted"],
        }


def run(options: Options) -> dict[str, Any]:
    passes = {2.0: 4} if options.quick else PASSES
    figures = {
        "drawn field": score_passes(options.workdir, _drawn(passes, _SEED)),
        "drawn field, rough ride": score_passes(
            options.workdir, _drawn({2.0: passes[2.0]}, _SEED + 100), rough=True
        ),
    }
    if options.data is None:
        return figures | {"missing": {"real tiles": "give --data"}}
    tiles = sorted((options.data / "strawberry-plants" / "valid" / "images").iterdir())
    return figures | {"real tiles": score_passes(options.workdir, strips(tiles, passes), DETECTORS)}


def _drawn(passes: dict[float, int], first_seed: int) -> Iterator[tuple[Field, float]]:
    for seed, (speed_m_s, length_m) in enumerate(passes.items(), first_seed):
        yield drawn_field(seed, scattered_plants(seed, length_m), length_m), speed_m_s


def strips(tiles: list[Path], passes: dict[float, int]) -> Iterator[tuple[Field, float]]:
    """No tile is used twice."""
    for (speed_m_s, count), end in zip(passes.items(), np.cumsum(list(passes.values())), strict=True):
        yield tiled_field(tiles[end - count : end]), speed_m_s


def score_passes(
    workdir: Path,
    passes: Iterator[tuple[Field, float]],
    detectors: tuple[str, ...] = DETECTORS[:1],
    rough: bool = False,
) -> dict[str, Any]:
    """A rough ride has a camera tilted by 15°, 5 mm of sway, and a speed that swings by a fifth."""
    camera = PinholeCamera(tilt_deg=15 * rough)
    scores = {(detector, mode): PassScore() for detector in detectors for mode in MODES}
    for seed, (field, speed_m_s) in enumerate(passes, _SEED):
        calibration = camera.save_calibration(workdir / "ground.json", field.canopy_m)
        sprayers = {
            (detector, mode): Sprayer(
                calibration, seed, _VIEWS[detector], detector != DETECTORS[0], mode=mode
            )
            for detector, mode in scores
        }
        # The view begins at the field's start, also where the camera looks ahead.
        route = partial(_route, _HALF_VIEW_M - camera.forward_m - 0.45 * rough, speed_m_s, rough)
        seconds = (field.length_m - 2 * _HALF_VIEW_M) / speed_m_s
        for capture in captures(field, camera, route, seconds, seed):
            for sprayer in sprayers.values():
                sprayer.process(capture)
        # From ground that the camera could see for long enough, to the last that the nozzles reached.
        start_m = _HALF_VIEW_M + 0.2
        scored = slice(round(start_m / STEP_M), round((route(seconds).forward_m - 0.1) / STEP_M))
        for key, sprayer in sprayers.items():
            scores[key].add(sprayer, field, sprayer.doses(route, seconds, field.length_m), scored, speed_m_s)
    return {detector: {mode: scores[detector, mode].figures() for mode in MODES} for detector in detectors}


def _route(start_m: float, speed_m_s: float, rough: bool, t_s: float) -> Pose:
    surge_s, sway_m = (0.1 * math.sin(2 * t_s), 0.005 * math.sin(9 * t_s)) if rough else (0, 0)
    return Pose(start_m + speed_m_s * (t_s + surge_s), sway_m)
