"""The columns of recordings.csv and groups.csv."""

from collections.abc import Iterator

from edge.core.size_classes import KINDS
from edge.tasks.tidy import Figure, TidyTable


def _spectrum(kind: str) -> Iterator[Figure]:
    name = kind.title()
    yield Figure(f"{kind}.dv10_um", f"{name} Dv10", "µm")
    yield Figure(f"{kind}.dv50_um", f"{name} Dv50", "µm", is_main=True)
    yield Figure(f"{kind}.dv90_um", f"{name} Dv90", "µm")
    yield Figure(f"{kind}.span", f"{name} span", is_main=kind == "flux")
    yield Figure(f"{kind}.d32_um", f"{name} D32", "µm")
    yield Figure(f"{kind}.v100_pct", f"{name} V100", "%", bound=f"{kind}.v100_lower_bound")
    yield Figure(f"{kind}.v150_pct", f"{name} V150", "%", kind == "flux", bound=f"{kind}.v150_lower_bound")


TIDY = TidyTable(
    figures=(
        *(figure for kind in KINDS for figure in _spectrum(kind)),
        Figure("mean_speed_m_s", "Mean speed", "m/s"),
    ),
    details=(*(f"{kind}.size_class" for kind in KINDS), "droplets", "frames", "fps", "um_per_px"),
    spectra=KINDS,
)
