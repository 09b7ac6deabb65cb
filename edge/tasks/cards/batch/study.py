"""All the cards of a batch together: the field trial and the report."""

import math
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np

from edge.core.spreadsheet import Column, Sheet
from edge.errors import InputError
from edge.reporting.display import to_jpeg
from edge.reporting.output import Output
from edge.reporting.page import Section
from edge.reporting.words import Entry
from edge.tasks.cards.batch import report
from edge.tasks.cards.batch.heat_map import HeatMap, draw_heat_map
from edge.tasks.cards.batch.positions import Positions, place_cards, read_with_positions
from edge.tasks.cards.batch.results import CardResults
from edge.tasks.cards.batch.tidy import TIDY
from edge.tasks.cards.batch.trial import dip_warnings, placed_cards, trial_of, write_trial
from edge.tasks.cards.settings import CardBatchSettings, CardSettings
from edge.tasks.study import Measured, Study


class CardStudy(Study):
    RESULTS = CardResults
    WORDING = report.WORDING
    TIDY = TIDY
    SHEET_OPTION = "positions"
    SUMMARY_OPTIONS = ("positions",)
    INPUTS_GET_LOST = True

    def __init__(self, settings: CardSettings, options: CardBatchSettings) -> None:
        super().__init__(settings, options)
        self._positions: Positions | None = None
        self._heat_map: HeatMap | None = None

    def read_sheet(self, path: Path, columns: Mapping[str, Column]) -> Sheet:
        sheet, self._positions = read_with_positions(path, columns, bool(self.options.positions))
        return sheet

    def output_patterns(self) -> list[str]:
        trial = ["pattern.csv", "swath.csv", "heat_map.jpg"] if self._positions else []
        return ["overlays/**/[!.]*-[0-9]*.jpg", *trial]

    def complete(self, recording: Measured) -> None:
        if not recording.kept["cards"]:
            how = "found" if recording.footage.stills else "held still for long enough"
            raise InputError(f"{recording.path}: no card was {how}")

    def results_of(self, recording: Measured) -> list[Entry]:
        return list(recording.kept["cards"])

    def results_in(self, summary: Entry) -> list[Entry]:
        return list(summary["cards"])

    def summarise(self, recordings: list[Measured], all_measured: bool, output: Output) -> Entry:
        self._staging = output.staging
        cards = [card for each in recordings for card in each.kept["cards"]]
        if len(recordings) > 1:
            # A folder is measured in parts where its rows' settings differ.
            cards.sort(key=lambda card: card.get("sheet_row", math.inf))
        for card in cards:
            card |= {"x_m": None, "y_m": None}
        own = self._trial(self._positions, cards, output) if self._positions else {"trial": None}
        return {"cards": cards, **own}

    def whole_of(self, rows: list[Entry]) -> Entry | None:
        trial = self._positions and trial_of(self._positions, rows, [row.get("sheet_row", 0) for row in rows])
        if not (trial and trial["swath"]):
            return None
        return trial | {"reasons": trial["reasons"] + ["narrow_dip"] * any(trial["narrow_dip"].values())}

    def _trial(self, positions: Positions, cards: list[Entry], output: Output) -> Entry:
        errors, warnings = place_cards(positions, cards)
        if not (trial := trial_of(positions, cards, positions.places_m)):
            return {"trial": None, "errors": errors, "warnings": warnings}
        placed = placed_cards(cards)
        write_trial(trial, output)
        x, y, coverage_pct = np.array(
            [[card[key] for card in placed] for key in ("x_m", "y_m", "coverage_pct")]
        )
        per_metre = 1 / positions.metres_a_unit
        self._heat_map = HeatMap(x * per_metre, y * per_metre, coverage_pct)
        output.stage("heat_map.jpg").write_bytes(to_jpeg(draw_heat_map(self._heat_map, positions.unit)))
        return {
            "trial": trial,
            "errors": errors,
            "warnings": [*warnings, *dip_warnings(trial)],
        }

    def sections(self, summary: Entry, recordings: list[Measured]) -> Iterator[Section]:
        return report.sections(summary, self._staging, self._heat_map)

    @staticmethod
    def lines(summary: Entry) -> Iterator[str]:
        return report.describe_briefly(summary)
