"""The columns of clips.csv and groups.csv."""

from collections.abc import Callable

from edge.reporting.words import Entry
from edge.tasks.tidy import Figure, TidyTable


def _valid_but_for(*reasons: str) -> Callable[[Entry], bool]:
    return lambda run: set(run["reasons"]) <= set(reasons)


# An area needs no rate, and a time no scale.
_AREA, _TIME = _valid_but_for("no_time_base"), _valid_but_for("no_scale")
_CUT_SHORT = "lifetime_lower_bound"

TIDY = TidyTable(
    "clips.csv",
    figures=(
        Figure("max_area_mm2", "Largest area", "mm²", is_main=True, stands=_AREA),
        Figure("lifetime_s", "Lifetime", "s", is_main=True, stands=_TIME, bound=_CUT_SHORT),
        Figure("area_time_mm2_s", "Area × time", "mm²·s", is_main=True, bound=_CUT_SHORT),
        Figure("t_max_s", "Largest at", "s", stands=_TIME),
        Figure("plateau_area_mm2", "Plateau's area", "mm²"),
        Figure("spreading_rate_mm2_s", "Spreading rate", "mm²/s"),
        Figure("max_area_px", "Largest area", "px", stands=_valid_but_for("no_scale", "no_time_base")),
        Figure("area_time_px_s", "Area × time", "px·s", stands=_TIME, bound=_CUT_SHORT),
    ),
    details=("wet_from_s", "plateau_start_s", "plateau_end_s", "frames", "fps", "um_per_px"),
    whole="dose_series",
    whole_key="dose_series",
    place="concentration",
    whole_figures=(
        Figure("critical_wetting_concentration", "Critical wetting concentration"),
        Figure("best_concentration", "Most area × time at"),
    ),
)
