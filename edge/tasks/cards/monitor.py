"""The cards task in the supervisor: the latest card, as metrics and on the live page."""

from collections.abc import Iterator
from typing import ClassVar

from edge.tasks.monitor import Monitor, Panel, PipelineState, Sample, not_valid

# Shown only for a valid card. By field: the label on the page, and its decimals.
_SIZED_FIGURES = {
    "stains_per_cm2": ("Stains a cm²", 1),
    "dv50_um": ("Dv50 µm", 0),
    "litres_per_ha": ("L/ha", 1),
}


class CardMonitor(Monitor):
    METRICS: ClassVar = {
        "edge_card_age_seconds": ("gauge", "The time since the latest card was read."),
        "edge_card_coverage_valid": ("gauge", "1 when the coverage of the latest card can be trusted."),
        "edge_card_coverage_pct": ("gauge", "The stained share of that card."),
        "edge_card_valid": ("gauge", "1 when the sizes, density and volume of that card can be trusted."),
        "edge_card_stains_per_cm2": ("gauge", "The density of its stains."),
        "edge_card_dv50_um": ("gauge", "The volume median diameter of its droplets."),
        "edge_card_litres_per_ha": ("gauge", "The volume that landed on it."),
    }

    def samples(self, state: PipelineState) -> Iterator[Sample]:
        if not (card := self.latest("card")):
            return
        yield "edge_card_age_seconds", {}, self.age_s("card")
        yield "edge_card_coverage_valid", {}, card["coverage_valid"]
        if card["coverage_valid"]:
            yield "edge_card_coverage_pct", {}, card["coverage_pct"]
        yield "edge_card_valid", {}, card["valid"]
        for name in _SIZED_FIGURES:
            if card["valid"] and card[name] is not None:
                yield f"edge_card_{name}", {}, card[name]

    def panel(self, state: PipelineState) -> Panel | None:
        if not (card := self.latest("card")):
            return None
        figures = {"Coverage %": f"{card['coverage_pct']:.1f}"}
        for name, (label, decimals) in _SIZED_FIGURES.items():
            figures[label] = f"{card[name]:.{decimals}f}" if card["valid"] and card[name] is not None else "–"
        return {
            "figures": figures,
            "warning": not_valid(card["reasons"], "Only coverage is valid"),
            "note": f"Card {card['card']}, read {self.age_s('card'):.0f}\xa0s ago",
        }
