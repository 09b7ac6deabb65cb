"""The spectra of a batch of droplet recordings, each from its added-up accumulator."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from edge._native.droplets.patches import MAX_SPOTS_PER_FRAME
from edge.calibration import load_calibration
from edge.core.frames import Array
from edge.core.size_classes import KINDS
from edge.core.spreadsheet import Column, Sheet, read_sheet
from edge.reporting.output import Output
from edge.reporting.page import Section
from edge.reporting.words import Entry, whole_name
from edge.tasks.droplets.batch import report as report
from edge.tasks.droplets.batch.delivery import follow_droplets
from edge.tasks.droplets.batch.fan import summarise_fan
from edge.tasks.droplets.batch.results import PIXEL_EDGES, DropletResults, kept_accumulator
from edge.tasks.droplets.batch.speed import mean_speed_m_s, speed_warning
from edge.tasks.droplets.batch.tables import bin_columns
from edge.tasks.droplets.batch.tidy import TIDY
from edge.tasks.droplets.locator import MAX_SPOTS_PER_STILL
from edge.tasks.droplets.settings import DropletBatchSettings, DropletSettings
from edge.tasks.droplets.spectra import Scales, measure
from edge.tasks.droplets.task import scales_of
from edge.tasks.study import Measured, Study
from edge.tasks.tidy import outcome_of, value_at

# Dirt on the lens repeats in unrelated stills too.
_MAX_REPEATED_SHARE = 0.3


class DropletStudy(Study):
    RESULTS = DropletResults
    WORDING = report.WORDING
    TIDY = TIDY
    SUMMARY_OPTIONS = ("fan", "nozzle_spacing_mm")

    def __init__(self, settings: DropletSettings, options: DropletBatchSettings) -> None:
        super().__init__(settings, options)
        # Each file is read once, and the command's at once, so that a bad one is refused early.
        self._calibration_at = cache(lambda path: load_calibration(path) if path else None)
        self._calibration_at(settings.calibration)
        # With --fan: the recordings by source, and the sheet's positions by row.
        self._recordings: dict[str, Measured] = {}
        self._positions: dict[int, float] = {}

    def read_sheet(self, path: Path, columns: Mapping[str, Column]) -> Sheet:
        """A fan's positions are never passed over as labels, which would make its steps even."""
        position = replace(columns["position_mm"], may_be_label=not self.options.fan)
        sheet = read_sheet(path, {**columns, "position_mm": position})
        for row in sheet.rows if self.options.fan and "position_mm" in sheet.units else ():
            if "position_mm" not in row.numbers:
                raise row.error("position_mm", "it is empty, and --fan needs every position")
            self._positions[row.line] = row.numbers["position_mm"]
        return sheet

    def pieces_are_independent(self, kept: Iterable[dict[str, Any]]) -> bool:
        """A piece would count anew the drops of copies and of consecutive frames in another."""
        digests: set[bytes] = set()
        for piece in kept:
            if piece["repeats"][0] > _MAX_REPEATED_SHARE or not digests.isdisjoint(piece["digests"]):
                return False
            digests.update(piece["digests"])
        return True

    def complete(self, recording: Measured) -> None:
        summary, accumulator = recording.summary, kept_accumulator(recording.kept)
        settings, scales = recording.input.settings, self._scales(recording)
        calibration = self._calibration_at(settings.calibration)
        verification = calibration and calibration.verification
        measurement = measure(accumulator, scales)
        speed_m_s = mean_speed_m_s(measurement.speed_by_size)
        warning = speed_warning(speed_m_s, recording.footage, settings.pairs)
        if warning:
            summary["warnings"].append(f"{summary['source']}: {warning}")
        if crowded := accumulator.seen["crowded"]:
            summary["warnings"].append(
                f"{summary['source']}: {crowded} of its {accumulator.frames} frames gave no rows, having "
                f"over {MAX_SPOTS_PER_STILL if summary['stills'] else MAX_SPOTS_PER_FRAME:,} shadows"
            )
        if settings.pairs:
            summary["fps_note"] = f"double frames {settings.pairs:g} µs apart, given by --pairs"
        summary |= {
            "um_per_px": scales.um_per_px,
            **measurement.to_dict(),
            "sightings": accumulator.sightings,
            "droplets": accumulator.droplets,
            "rejected_pct": {
                cause: 100 * count / max(accumulator.sightings, 1)
                for cause, count in recording.kept["rejected"].items()
            },
            "hardware_pct": 100 * recording.kept["hardware_share"] / max(accumulator.frames, 1),
            "verification": verification and verification.model_dump(mode="json"),
            "mean_speed_m_s": speed_m_s,
            "speeds_plausible": None if speed_m_s is None else not warning,
            "pixel_sizes": None if scales.um_per_px else _pixel_sizes(recording.kept["pixel_count"]),
        }

    def write_tables(self, recording: Measured, output: Output) -> None:
        summary, scales = recording.summary, self._scales(recording)
        calibration = self._calibration_at(recording.input.settings.calibration)
        summary |= follow_droplets(recording, output, scales, calibration.depth if calibration else None)
        if summary["change"] and not self.options.traverse:
            summary |= {"valid": False, "reasons": [*summary["reasons"], "not_steady"]}
        for kind in KINDS:
            output.table("bins.csv").write(bin_columns(summary["source"], kind, summary[kind]))

    def summarise(self, recordings: list[Measured]) -> Entry:
        self._recordings = {each.summary["source"]: each for each in recordings}
        return {"fan": None} if self.options.fan else {}

    def place_of(self, row: Entry) -> Any:
        if self._positions or not self.options.fan:
            return self._positions.get(row.get("sheet_row", 0))
        # With no positions the steps are even, and what is excluded is no step.
        position_mm = value_at(row, "conditions.position_mm")
        if position_mm is None and outcome_of(row) != "excluded":
            return row["source"]
        return position_mm

    def whole_of(self, rows: list[Entry], all_read: bool) -> Entry | None:
        measured = [row for row in rows if outcome_of(row) == "measured"]
        if not (recordings := [self._recordings[row["source"]] for row in measured]):
            return None
        # A repeat may stand in for a bad input, but only a sheet says where that one was.
        is_complete = (all_read or bool(self._positions)) and (
            set(map(self.place_of, rows)) == set(map(self.place_of, measured))
        )
        measurements = [measure(kept_accumulator(each.kept), self._scales(each)) for each in recordings]
        boundaries = self._scales(recordings[0]).boundaries
        return summarise_fan(
            recordings, measurements, is_complete, boundaries, self.options.nozzle_spacing_mm
        )

    def write_whole(self, whole: Entry, number: int, output: Output) -> dict[str, list[Entry]]:
        source = whole_name("whole fan", whole) if number else "whole fan"
        output.table("bins.csv").write(bin_columns(source, "flux", whole["flux"]))
        return {}

    def sections(self, summary: Entry, recordings: list[Measured], folder: Path) -> Iterable[Section]:
        return report.sections(summary, recordings, self._scales(recordings[0]).boundaries)

    def _scales(self, recording: Measured) -> Scales:
        settings = recording.input.settings
        return scales_of(settings, recording.footage, self._calibration_at(settings.calibration))

    lines = staticmethod(report.lines)


def _pixel_sizes(count: Array) -> Entry | None:
    """What can be said without a scale: accepted sightings by diameter, with no weighting."""
    filled = np.flatnonzero(count)
    if not len(filled):
        return None
    count = count[filled[0] : filled[-1] + 1]
    edges_px = PIXEL_EDGES[filled[0] : filled[-1] + 2]
    median_px = np.interp(count.sum() / 2, np.append(0, np.cumsum(count)), edges_px)
    return {"edges_px": edges_px.round(3).tolist(), "count": count.tolist(), "median_px": median_px}
