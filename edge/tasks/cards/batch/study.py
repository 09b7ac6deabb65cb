"""All the cards of a batch together: cards.csv, the field trial and the report."""

from collections.abc import Iterator

import numpy as np

from edge.core.frames import Array
from edge.errors import InputError
from edge.reporting.display import to_jpeg
from edge.reporting.output import Output
from edge.reporting.page import Section
from edge.reporting.table import text_column
from edge.reporting.words import Entry
from edge.tasks.cards.batch import report
from edge.tasks.cards.batch.heat_map import draw_heat_map
from edge.tasks.cards.batch.positions import Positions, place_cards, read_positions
from edge.tasks.cards.batch.results import CardResults
from edge.tasks.cards.batch.trial import summarise_trial, write_trial
from edge.tasks.cards.figures import DENSITY_GUIDE
from edge.tasks.cards.settings import CardBatchSettings, CardSettings
from edge.tasks.study import Measured, Study


class CardStudy(Study):
    RESULTS = CardResults
    WORDING = report.WORDING

    def __init__(self, settings: CardSettings, options: CardBatchSettings) -> None:
        super().__init__(settings, options)
        self._positions = read_positions(options.positions) if options.positions else None
        self._heat_map = b""

    def output_patterns(self) -> list[str]:
        trial = ["pattern.csv", "swath.csv", "heat_map.jpg"] if self._positions else []
        return ["cards.csv", "overlays/**/[!.]*-[0-9]*.jpg", *trial]

    def complete(self, recording: Measured) -> None:
        if not recording.kept["cards"]:
            how = "found" if recording.footage.stills else "held still for long enough"
            raise InputError(f"{recording.path}: no card was {how}")

    def summarise(self, recordings: list[Measured], all_measured: bool, output: Output) -> Entry:
        cards = [card | {"x_m": None, "y_m": None} for each in recordings for card in each.kept["cards"]]
        own = self._trial(self._positions, cards, output) if self._positions else {"trial": None}
        output.open_table("cards.csv")
        output.table("cards.csv").write(_columns(cards))
        return {"cards": cards, **own}

    def _trial(self, positions: Positions, cards: list[Entry], output: Output) -> Entry:
        errors = list(map(str, place_cards(positions, cards)))
        placed = [card for card in cards if card["x_m"] is not None]
        if not placed:
            return {"trial": None, "errors": errors, "warnings": positions.warnings}
        trial = summarise_trial(placed, not errors, positions.metres_a_unit)
        write_trial(trial, output)
        x, y, coverage_pct = np.array(
            [[card[key] for card in placed] for key in ("x_m", "y_m", "coverage_pct")]
        )
        per_metre = 1 / positions.metres_a_unit
        self._heat_map = to_jpeg(draw_heat_map(x * per_metre, y * per_metre, coverage_pct, positions.unit))
        output.stage("heat_map.jpg").write_bytes(self._heat_map)
        return {
            "trial": trial | {"unit": positions.unit, "metres_a_unit": positions.metres_a_unit},
            "errors": errors,
            "warnings": positions.warnings
            + [
                f"{name}: {positions.path.name} gives it no position, so it is not in the trial"
                for name, card in zip(report.card_names(cards), cards, strict=True)
                if card["x_m"] is None
            ],
        }

    def sections(self, summary: Entry, recordings: list[Measured]) -> Iterator[Section]:
        cards = summary["cards"]
        if summary["trial"]:
            yield report.trial_section(summary["trial"], self._heat_map)
        if len(cards) > 1:
            yield report.overview(cards)
        thumbnails = (thumbnail for each in recordings for thumbnail in each.kept["thumbnails"])
        yield from map(report.card_section, report.card_names(cards), cards, thumbnails)

    @staticmethod
    def lines(summary: Entry) -> Iterator[str]:
        return report.describe_briefly(summary)


def _columns(cards: list[Entry]) -> dict[str, Array]:
    def numbers(*keys: str, kind: type = float) -> dict[str, Array]:
        return {key: np.array([card[key] for card in cards], kind) for key in keys}

    def texts(*keys: str) -> dict[str, Array]:
        return {key: text_column((card[key] or "" for card in cards), np.arange(len(cards))) for key in keys}

    def meets(use: str) -> Array:
        return np.array([card["meets_guide"][use] if card["meets_guide"] else -1 for card in cards], np.int64)

    return {
        **texts("source"),
        **numbers("card", kind=np.int64),
        **numbers("coverage_pct"),
        **numbers("stains", kind=np.int64),
        **numbers("stains_per_cm2", "dv10_um", "dv50_um", "dv90_um", "litres_per_ha"),
        **numbers("valid", kind=bool),
        "reasons": text_column((" ".join(card["reasons"]) for card in cards), np.arange(len(cards))),
        **{f"meets_{use}": meets(use) for use in DENSITY_GUIDE},
        **numbers("area_cm2", "hidden_pct", "dpi", "x_m", "y_m"),
        **texts("scale_source", "spread", "overlay"),
        **numbers("coverage_valid", kind=bool),
    }
