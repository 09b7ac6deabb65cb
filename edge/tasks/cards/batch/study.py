"""All the cards of a batch together: the field trial and the report."""

import math
from collections.abc import Iterator, Mapping
from pathlib import Path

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
from edge.tasks.cards.batch.trial import trial_of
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

    def read_sheet(self, path: Path, columns: Mapping[str, Column]) -> Sheet:
        sheet, self._positions = read_with_positions(path, columns, bool(self.options.positions))
        return sheet

    def output_patterns(self) -> list[str]:
        trial = ["pattern.csv", "swath.csv", "heat_map.jpg", "heat_map-[0-9]*.jpg"] if self._positions else []
        return ["overlays/**/[!.]*-[0-9]*.jpg", *trial]

    def complete(self, recording: Measured) -> None:
        if not recording.kept["cards"]:
            how = "found" if recording.footage.stills else "held still for long enough"
            raise InputError(f"{recording.path}: no card was {how}")

    def results_of(self, recording: Measured) -> list[Entry]:
        return list(recording.kept["cards"])

    def results_in(self, summary: Entry) -> list[Entry]:
        return list(summary["cards"])

    def summarise(self, recordings: list[Measured]) -> Entry:
        cards = [card for each in recordings for card in each.kept["cards"]]
        if len(recordings) > 1:
            # A folder is measured in parts where its rows' settings differ.
            cards.sort(key=lambda card: card.get("sheet_row", math.inf))
        for card in cards:
            card |= {"x_m": None, "y_m": None}
        errors, warnings = place_cards(self._positions, cards) if self._positions else ([], [])
        return {"cards": cards, "trial": None, "errors": errors, "warnings": warnings}

    def place_of(self, row: Entry) -> float | None:
        place_m = self._positions.places_m.get(row.get("sheet_row", 0)) if self._positions else None
        return place_m[0] if place_m else None

    def whole_of(self, rows: list[Entry], all_read: bool) -> Entry | None:
        assert self._positions
        return trial_of(self._positions, rows)

    def write_whole(self, whole: Entry, number: int, output: Output) -> dict[str, list[Entry]]:
        picture = draw_heat_map(HeatMap.of(whole), whole["unit"])
        output.stage(f"heat_map-{number}.jpg" if number else "heat_map.jpg").write_bytes(to_jpeg(picture))
        return {
            f"{name}.csv": [dict(zip(table, row, strict=True)) for row in zip(*table.values(), strict=True)]
            for name in ("pattern", "swath")
            if (table := whole[name])
        }

    def sections(self, summary: Entry, recordings: list[Measured], folder: Path) -> Iterator[Section]:
        return report.sections(summary, folder)

    @staticmethod
    def lines(summary: Entry) -> Iterator[str]:
        return report.describe_briefly(summary)
