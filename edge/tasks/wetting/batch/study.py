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

    def summarise(self, recordings: list[Measured], all_measured: bool, output: Output) -> Entry:
        sheet, micelles, listed = self._sheet, self._micelles, self._concentrations
        runs = [
            {**each.summary, "concentration": listed.get(each.summary.get("sheet_row", 0))}
            for each in recordings
        ]
        summary: Entry = {
            "runs": runs,
            "dose_series": None,
            "micelles": micelles and micelles.summary(),
            "warnings": list(micelles.warnings) if micelles else [],
        }
        if not (sheet and listed):
            return summary
        heading, cmc = sheet.rows[0].headings["concentration"], micelles.cmc if micelles else None
        if micelles and micelles.unit != sheet.units["concentration"]:
            cmc = None
            summary["warnings"].append(
                f"the headings {heading} and {micelles.heading} differ in unit, "
                "so doses are not given as multiples of the CMC"
            )
        dosed = [run for run in runs if run["concentration"] is not None]
        summary["dose_series"] = summarise_doses(heading, len(listed), dosed, cmc)
        if doses := summary["dose_series"]["doses"]:
            output.open_table("doses.csv")
            output.table("doses.csv").write_rows(doses)
        return summary

    def whole_of(self, rows: list[Entry]) -> Entry | None:
        listed = self._concentrations
        rows = [
            row | {"concentration": listed[line]} for row in rows if (line := row.get("sheet_row")) in listed
        ]
        if len({row["concentration"] for row in rows}) < 2:
            return None
        return summarise_doses("", len(rows), [row for row in rows if outcome_of(row) == "measured"], None)

    def sections(self, summary: Entry, recordings: list[Measured]) -> Iterator[Section]:
        runs, curves = summary["runs"], [each.kept for each in recordings]
        if summary["dose_series"]:
            yield sections.dose_series(summary["dose_series"], runs, curves)
        elif len(runs) > 1:
            yield sections.side_by_side(runs, curves)
        if self._micelles:
            yield sections.micelles(self._micelles)
        yield from map(sections.clip, runs, curves)

    @staticmethod
    def lines(summary: Entry) -> Iterator[str]:
        return sections.lines(summary)
