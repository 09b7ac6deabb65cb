"""A dose series: the user's sheet of clips, and what their figures say of the surfactant."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from edge.core.frames import Array
from edge.core.spreadsheet import Column, Row, read_sheet
from edge.sources.files.discovery import FolderSearch, is_footage
from edge.sources.files.folders import list_folder
from edge.tasks.wetting.batch.cmc import CONCENTRATION, concentration_of
from edge.tasks.wetting.reasons import DOSE_REASONS

Entry = dict[str, Any]
ByName = dict[str, set[Path]]

_CLIP = Column(("clip", "file", "file name", "video", "source", "recording", "path"))
AVERAGED = ("max_area_mm2", "max_area_px", "lifetime_s", "area_time_mm2_s", "area_time_px_s")
# A sudden rise adds at least this share to the area. It includes the steps just before the largest that are
# at least this share of it.
_MIN_RISE_SHARE, _MIN_STEP_SHARE = 0.25, 1 / 3


@dataclass(frozen=True)
class DoseSheet:
    heading: str
    unit: str
    # By the clip's absolute path, in the sheet's order.
    concentrations: dict[Path, float]
    warnings: list[str] = field(default_factory=list)


def read_doses(path: Path, named: list[Path]) -> DoseSheet:
    """Clips are looked for among the paths `named`, in the folders among them, and beside the sheet."""
    sheet = read_sheet(path, {"clip": _CLIP, "concentration": CONCENTRATION})
    folders = [path.parent, *(each for each in named if each.is_dir())]
    beside = filter(is_footage, list_folder(path.parent))
    within = (each.path for folder in folders[1:] for each in FolderSearch().find(folder))
    input, nearby = _by_name(list(filter(_may_be_clip, named))), _by_name([*beside, *within])
    concentrations: dict[Path, float] = {}
    for row in sheet.rows:
        clip = _locate(row, input, folders, nearby)
        if clip in concentrations:
            raise row.error("clip", f"{row.text('clip')} is listed twice")
        concentrations[clip] = concentration_of(row)
    heading = sheet.rows[0].headings["concentration"]
    return DoseSheet(heading, sheet.units["concentration"], concentrations, sheet.warnings)


def absolute(path: Path) -> Path:
    return Path(os.path.normpath(path.absolute()))


def _may_be_clip(path: Path) -> bool:
    """A folder with no footage, such as one of results, may have the name of a clip beside it."""
    return bool(FolderSearch().find(path)) if os.path.isdir(path) else os.path.exists(path)  # noqa: PTH110, PTH112


def _by_name(paths: list[Path]) -> ByName:
    """Paths by name and by stem, case-folded: people type any case, and Windows hides suffixes."""
    by_name: ByName = {}
    for path in paths:
        for name in (path.name, path.stem):
            by_name.setdefault(name.casefold(), set()).add(absolute(path))
    return by_name


def _locate(row: Row, input: ByName, folders: list[Path], nearby: ByName) -> Path:
    """A row's clip. A missing one is left for the batch to report, so that the others are still measured."""
    name = row.text("clip").replace("\\", "/")
    if not name or "\0" in name:
        raise row.error("clip", "it names no file")
    places = [absolute(folder / name) for folder in folders]
    key = name.casefold()
    found = input.get(key) or set(filter(_may_be_clip, places)) or nearby.get(key, set())
    if len(found) > 1:
        raise row.error(
            "clip", f"{name} could be {' or '.join(map(str, sorted(found)))}; give its folder and suffix"
        )
    return min(found, default=places[0])


def summarise_doses(sheet: DoseSheet, runs: list[Entry], cmc: float | None) -> Entry:
    """`runs` are the sheet's clips that were measured, each with its `concentration`."""
    wet = [run for run in runs if run["max_area_px"] is not None]
    doses = [
        _dose(concentration, [run for run in wet if run["concentration"] == concentration], cmc)
        for concentration in sorted({run["concentration"] for run in wet})
    ]
    onset = _sudden_rise(doses) if len(doses) >= 3 else None
    is_timed = doses and all(dose["area_time_px_s"] is not None for dose in doses)
    best = max(doses, key=lambda dose: dose["area_time_px_s"]) if is_timed else None
    applies = {
        "too_few_doses": len(doses) < 3,
        "no_sudden_rise": len(doses) >= 3 and onset is None,
        "no_time_base": doses and not is_timed,
        "cut_short": best and any(dose["lifetime_lower_bound"] for dose in doses if dose is not best),
        "leaves_view": any("leaves_view" in run["reasons"] for run in wet),
        "clips_missing": len(wet) < len(sheet.concentrations),
    }
    bracket = None if onset is None else [dose["concentration"] for dose in doses[onset : onset + 2]]
    return {
        "heading": sheet.heading,
        "doses": doses,
        "critical_wetting_concentration": bracket and bracket[0],
        "critical_wetting_between": bracket,
        "best_concentration": best and best["concentration"],
        "reasons": [reason for reason in DOSE_REASONS if applies[reason]],
    }


def _dose(concentration: float, runs: list[Entry], cmc: float | None) -> Entry:
    dose = {"concentration": concentration, "times_cmc": cmc and concentration / cmc, "clips": len(runs)}
    for name in AVERAGED:
        values = [run[name] for run in runs]
        is_known = None not in values
        dose[name] = float(np.mean(values)) if is_known else None
        dose[f"{name}_sd"] = float(np.std(values, ddof=1)) if is_known and len(values) > 1 else None
    return dose | {"lifetime_lower_bound": any(run["lifetime_lower_bound"] for run in runs)}


def _sudden_rise(doses: list[Entry]) -> int | None:
    """The index of the last dose before the area's largest rise, or None if that rise is not significant."""
    area: Array = np.array([dose["max_area_px"] for dose in doses])
    steps = np.diff(area)
    onset = largest = int(steps.argmax())
    while onset and steps[onset - 1] > _MIN_STEP_SHARE * steps[largest]:
        onset -= 1
    ends = doses[onset], doses[largest + 1]
    error = np.sqrt(sum((dose["max_area_px_sd"] or 0) ** 2 / dose["clips"] for dose in ends))
    rise = area[largest + 1] - area[onset]
    return onset if onset and rise > max(_MIN_RISE_SHARE * area[onset], 2 * error) else None
