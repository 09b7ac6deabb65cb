"""The cards task in a worker: the outlines on the live page, and each reading with its own picture."""

from collections.abc import Mapping
from statistics import fmean
from typing import Any

from edge.core.frames import Detections
from edge.reporting.summary import printable
from edge.tasks.cards.reasons import REASONS
from edge.tasks.live import Live, Overlay
from edge.tasks.panel import UNKNOWN, Panel, figure, verdict

# By field: the label, and the form. Each is shown only where it is valid.
_FIGURES = {
    "coverage_pct": ("Coverage %", "{:.1f}"),
    "stains_per_cm2": ("Stains a cm²", "{:.0f}"),
    "dv50_um": ("Dv50 µm", "{:.0f}"),
    "litres_per_ha": ("L/ha", "{:.1f}"),
}


class CardLive(Live):
    @property
    def shows_frames(self) -> bool:
        return not self.footage.stills

    def start(self, recording: str | None) -> None:
        self._recording = recording

    def overlay(self, detections: Detections, number: int) -> Overlay:
        details = detections.details
        cards = details["card_corners"][details["card_frame"] == number].round(1).tolist()
        count = f"{len(cards) or 'No'} card{'s' * (len(cards) > 1)}"
        return {"polygons": cards, "caption": f"{count} in view now"}

    def result(self, detections: Detections) -> tuple[int, Overlay]:
        number = detections.messages[-1].fields["frame"]
        cards = [message.fields for message in detections.messages if message.fields["frame"] == number]
        return number, {
            "polygons": [card["corners_px"] for card in cards],
            "labels": [str(card["card"]) for card in cards],
            "caption": self._source(number),
            "panel": _panel(cards),
        }

    def _source(self, number: int) -> str:
        if self.task.picture_of:
            return printable(self.task.picture_of(number).name)
        return f"{self._recording or printable(self.footage.name)}, frame {number}"


def _panel(cards: list[Mapping[str, Any]]) -> Panel:
    """The figures of a sheet are the means of its cards."""
    rows: list[dict[str, Any]] = [
        {
            key: card[key] if card["coverage_valid" if key == "coverage_pct" else "valid"] else None
            for key in _FIGURES
        }
        for card in cards
    ]
    means = {
        label: UNKNOWN
        if any(row[key] is None for row in rows)
        else form.format(fmean(row[key] for row in rows))
        for key, (label, form) in _FIGURES.items()
    }
    table = [["Card", *means, "Valid"]] + [
        [
            str(card["card"]),
            *(figure(row[key], form) for key, (_, form) in _FIGURES.items()),
            "yes" if card["valid"] else "no",
        ]
        for card, row in zip(cards, rows, strict=True)
    ]
    reasons = dict.fromkeys(reason for card in cards for reason in card["reasons"])
    words = "Valid", "Only coverage is valid" if cards[0]["coverage_valid"] else "Not valid"
    if cards[1:]:
        doubtful = sum(not card["valid"] for card in cards)
        words = f"Means of {len(cards)} valid cards", f"{doubtful} of {len(cards)} cards not valid"
    return {"figures": means, "table": table} | verdict(reasons, REASONS, *words)
