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
    yield from (Figure(f"{kind}.d{pq}_um", f"{name} D{pq}", "µm") for pq in (10, 30, 32, 43))
    yield Figure(f"{kind}.rosin_rammler_um", f"{name} Rosin-Rammler X", "µm")
    yield Figure(f"{kind}.rosin_rammler_n", f"{name} Rosin-Rammler n")
    yield Figure(f"{kind}.v100_pct", f"{name} V100", "%", bound=f"{kind}.v100_lower_bound")
    yield Figure(f"{kind}.v150_pct", f"{name} V150", "%", kind == "flux", bound=f"{kind}.v150_lower_bound")


TIDY = TidyTable(
    figures=(
        *(figure for kind in KINDS for figure in _spectrum(kind)),
        Figure("mean_speed_m_s", "Mean speed", "m/s"),
        Figure("amount.droplets_per_s", "Droplets a second", bound="amount.lower_bound"),
        Figure("amount.flow_ml_min", "Flow", "mL/min", bound="amount.lower_bound"),
        Figure("amount.liquid_flux_ml_cm2_s", "Liquid flux", "mL/(cm² s)"),
        Figure("amount.concentration_per_cm3", "Concentration", "/cm³"),
    ),
    details=(*(f"{kind}.size_class" for kind in KINDS), "steady", "droplets", "frames", "fps", "um_per_px"),
    spectra=KINDS,
    whole="fan",
    whole_key="fan",
    whole_figures=(
        *(Figure(f"flux.dv{share}_um", f"Fan's Dv{share}", "µm", share == 50) for share in (10, 50, 90)),
        Figure("spray_angle_deg", "Spray angle", "°"),
        Figure("overlap_cv_pct", "Overlap CV", "%", is_main=True),
        Figure("flow_ml_min", "Fan's flow", "mL/min"),
    ),
    whole_doubts=lambda fan: fan["reasons"] + ["edges_not_reached"] * (fan["edges_reached"] is False),
)
