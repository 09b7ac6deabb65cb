"""The columns of cards.csv and groups.csv."""

from edge.reporting.words import Entry
from edge.tasks.cards.batch.swath import ROUTES
from edge.tasks.cards.figures import DENSITY_GUIDE
from edge.tasks.tidy import Figure, TidyTable


def coverage_stands(card: Entry) -> bool:
    """A card that is too wet to size must still count, or a group's coverage would read low."""
    return bool(card.get("coverage_valid", True))


_GUIDE_COLUMNS = {f"meets_guide.{use}": f"meets_{use}" for use in DENSITY_GUIDE}

TIDY = TidyTable(
    "cards.csv",
    figures=(
        Figure("coverage_pct", "Coverage", "%", is_main=True, stands=coverage_stands),
        Figure("stains_per_cm2", "Stains", "per cm²", is_main=True),
        Figure("dv10_um", "Dv10", "µm"),
        Figure("dv50_um", "Dv50", "µm", is_main=True),
        Figure("dv90_um", "Dv90", "µm"),
        Figure("span", "Span"),
        Figure("ul_per_cm2", "Deposit", "µL/cm²"),
        Figure("litres_per_ha", "Volume", "L/ha", is_main=True),
    ),
    details=(
        "coverage_valid",
        "stains",
        *_GUIDE_COLUMNS,
        "area_cm2",
        "hidden_pct",
        "dpi",
        "x_m",
        "y_m",
        "scale_source",
        "spread",
        "overlay",
    ),
    identity=("card",),
    renamed=_GUIDE_COLUMNS | {f"effective_swath_m.{route}": f"{route}_m" for route in ROUTES},
    whole="swath",
    whole_key="trial",
    whole_figures=[
        Figure(f"effective_swath_m.{route}", f"Swath, {route.replace('_', '-')}", "m", is_main=True)
        for route in ROUTES
    ],
    whole_doubts=lambda trial: trial["reasons"] + ["narrow_dip"] * any(trial["narrow_dip"].values()),
    spectra=("spectrum",),
    has_rows_by_picture=True,
)
