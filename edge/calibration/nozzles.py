"""Class boundaries from the user's own runs of the reference nozzles."""

from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, Field

from edge.calibration.model import read_json
from edge.core.settings import Positive
from edge.core.size_classes import REFERENCE_NOZZLES, Boundary, Kind
from edge.errors import InputError

# Neighbouring reference nozzles differ by a fifth or more in Dv50; repeats of one by a few percent.
_MIN_DV50_RATIO = 1.05


class _DvPercentiles(BaseModel):
    dv10_um: Positive
    dv50_um: Positive
    dv90_um: Positive


class _NozzleSpectra(BaseModel):
    flux: _DvPercentiles | None
    spatial: _DvPercentiles | None = None
    valid: bool
    reasons: list[str]


class NozzleRun(_NozzleSpectra):
    source: str = ""
    width: int
    height: int


class _DropletSummary(BaseModel):
    v: Literal[1]
    task: Literal["droplets"]
    recordings: Annotated[list[NozzleRun], Field(min_length=1)]
    # Where this is given, the recordings are positions across one nozzle's fan.
    fan: _NozzleSpectra | None = None


def read_runs(paths: Sequence[Path]) -> list[NozzleRun]:
    """One valid run for each reference nozzle, finest first."""
    runs = [run for path in paths for run in _runs_in(path / "summary.json" if path.is_dir() else path)]
    if len(runs) != len(REFERENCE_NOZZLES):
        wanted = ", ".join(f"{nozzle} at {psi:g} psi" for nozzle, psi in REFERENCE_NOZZLES)
        raise InputError(f"these summaries hold {len(runs)} runs; give one each of {wanted}")
    for run in runs:
        # A reference run traverses the fan, so it changes with time.
        if not run.valid and run.reasons != ["not_steady"]:
            raise InputError(f"{run.source}: its spectrum is not valid: {', '.join(run.reasons)}")
        if (run.width, run.height) != (runs[0].width, runs[0].height):
            raise InputError(f"{run.source}: its sensor size differs from that of {runs[0].source}")
    boundaries = class_boundaries(runs)
    if not boundaries:
        raise InputError("some of these runs have only a flux spectrum and others only a spatial one")
    for rows in boundaries.values():
        by_size = sorted(zip((dv50 for _, dv50, _ in rows), runs, strict=True), key=lambda sized: sized[0])
        for (finer_um, finer), (coarser_um, coarser) in pairwise(by_size):
            if coarser_um < _MIN_DV50_RATIO * finer_um:
                raise InputError(
                    f"{finer.source} and {coarser.source}: at Dv50 {finer_um:.0f} and {coarser_um:.0f} µm "
                    "they are too alike to be two different reference nozzles"
                )
    return [run for _, run in by_size]


def class_boundaries(runs: Sequence[NozzleRun]) -> dict[Kind, list[Boundary]]:
    """For each kind of spectrum that every run has."""
    boundaries: dict[Kind, list[Boundary]] = {}
    kinds: tuple[Kind, ...] = ("flux", "spatial")
    for kind in kinds:
        spectra = [getattr(run, kind) for run in runs]
        if all(spectra):
            boundaries[kind] = [
                (round(s.dv10_um, 1), round(s.dv50_um, 1), round(s.dv90_um, 1)) for s in spectra
            ]
    return boundaries


def _runs_in(path: Path) -> list[NozzleRun]:
    summary = read_json(path, _DropletSummary, "a summary from `edge analyze droplets`")
    if summary.fan:
        return [summary.recordings[0].model_copy(update={**dict(summary.fan), "source": str(path)})]
    return [run.model_copy(update={"source": f"{path} ({run.source})"}) for run in summary.recordings]
