"""All the clips of a batch together."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from edge.core.spreadsheet import Column, Sheet, read_sheet
from edge.errors import InputError
from edge.reporting.output import Output
from edge.reporting.page import Section
from edge.reporting.words import Entry
from edge.tasks.study import Measured, Study
from edge.tasks.tidy import outcome_of
from edge.tasks.wetting.batch import sections
from edge.tasks.wetting.batch.cmc import CONCENTRATION, concentration_of, fit_cmc
from edge.tasks.wetting.batch.doses import summarise_doses
from edge.tasks.wetting.batch.results import WettingResults
from edge.tasks.wetting.batch.tidy import TIDY
from edge.tasks.wetting.settings import WettingBatchSettings, WettingSettings


class WettingStudy(Study):
    RESULTS = WettingResults
    WORDING = sections.WORDING
    TIDY = TIDY
    SHEET_OPTION = "doses"
    SUMMARY_OPTIONS = ("doses", "tension")

    def __init__(self, settings: WettingSettings, options: WettingBatchSettings) -> None:
        super().__init__(settings, options)
        self._micelles = fit_cmc(options.tension) if options.tension else None
        self._sheet: Sheet | None = None
        # By the row's number.
        self._concentrations: dict[int, float] = {}
        # The column's heading; and the CMC, where it is in that column's unit.
        self._heading = ""
        self._cmc: float | None = None

    def check_inputs(self, paths: list[Path]) -> None:
        for path in paths:
            if path.suffix.lower() == ".csv":
                raise InputError(
                    f"{path}: give a sheet of clips with --sheet, or one of surface tensions with --tension"
                )
        if self._micelles and not (paths or self._sheet):
            raise InputError("--tension: there are no clips; for the CMC alone, use edge cmc")

    def read_sheet(self, path: Path, columns: Mapping[str, Column]) -> Sheet:
        own = (
            CONCENTRATION if self.options.doses else replace(CONCENTRATION, required=False, may_be_label=True)
        )
        self._sheet = sheet = read_sheet(path, {**columns, "concentration": own})
        self._concentrations = {
            row.line: concentration_of(row) for row in sheet.rows if "concentration" in row.numbers
        }
        return sheet

    def output_patterns(self) -> list[str]:
        return ["doses.csv"] if self._concentrations else []

    def summarise(self, recordings: list[Measured]) -> Entry:
        sheet, micelles = self._sheet, self._micelles
        warnings = list(micelles.warnings) if micelles else []
        if sheet and self._concentrations:
            self._heading = sheet.rows[0].headings["concentration"]
            if micelles and micelles.unit == sheet.units["concentration"]:
                self._cmc = micelles.cmc
            elif micelles:
                warnings.append(
                    f"the headings {self._heading} and {micelles.heading} differ in unit, "
                    "so doses are not given as multiples of the CMC"
                )
        return {
            "runs": [self._dosed(each.summary) for each in recordings],
            "dose_series": None,
            "micelles": micelles and micelles.summary(),
            "warnings": warnings,
        }

    def _dosed(self, run: Entry) -> Entry:
        return run | {"concentration": self.place_of(run)}

    def place_of(self, row: Entry) -> float | None:
        return self._concentrations.get(row.get("sheet_row", 0))

    def whole_of(self, rows: list[Entry], all_read: bool) -> Entry | None:
        listed = sum(outcome_of(row) != "excluded" for row in rows)
        runs = [self._dosed(row) for row in rows if outcome_of(row) == "measured"]
        return summarise_doses(self._heading, listed, runs, self._cmc)

    def write_whole(self, whole: Entry, number: int, output: Output) -> dict[str, list[Entry]]:
        return {"doses.csv": whole["doses"]}

    def sections(self, summary: Entry, recordings: list[Measured], folder: Path) -> Iterator[Section]:
        runs, curves = summary["runs"], [each.kept for each in recordings]
        places = {run["source"]: place for place, run in enumerate(runs)}
        for series in summary["wholes"]:
            own = [places.pop(source) for source in series["sources"]]
            yield sections.dose_series(series, [runs[at] for at in own], [curves[at] for at in own])
        if places and len(runs) > 1:
            yield sections.side_by_side(runs, curves)
        if self._micelles:
            yield sections.micelles(self._micelles)
        yield from map(sections.clip, runs, curves)

    @staticmethod
    def lines(summary: Entry) -> Iterator[str]:
        return sections.lines(summary)
