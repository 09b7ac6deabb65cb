"""The cards task in the supervisor: the latest card, as metrics."""

from collections.abc import Iterator
from typing import ClassVar

from edge.tasks.monitor import Monitor, PipelineState, Sample
from edge.tasks.panel import Panel

# Given only for a valid card.
_SIZED_FIGURES = ("stains_per_cm2", "dv50_um", "litres_per_ha")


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

    def panel(self, state: PipelineState) -> Panel:
        """Once a card is read, its panel comes from the worker, along with its picture."""
        return {"verdict": "No card yet"}
