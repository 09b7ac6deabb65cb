"""The histograms, as the live page shows them."""

from edge.core.size_classes import KINDS, Kind
from edge.messages import SpectrumFields
from edge.tasks.droplets.messages import Histogram, PulseFields, main_kind
from edge.tasks.droplets.reasons import REASONS
from edge.tasks.monitor import PipelineState
from edge.tasks.panel import UNKNOWN, LiveChart, Panel, Trend, figure, verdict

_USUAL_RANGE_UM = (50, 2000)


class DropletPanel:
    def __init__(self) -> None:
        # Flux and spatial sizes differ, so one trend never mixes them.
        self._trends = {kind: Trend() for kind in KINDS}
        self._kind: Kind = "flux"

    def add(self, histogram: Histogram) -> None:
        for kind, trend in self._trends.items():
            if spectrum := histogram[kind]:
                trend.add(spectrum["dv50_um"], histogram["valid"])
                self._kind = main_kind(histogram)

    def of(self, histogram: Histogram | None, state: PipelineState) -> Panel:
        kind = self._kind
        spectrum = histogram[kind] if histogram else None
        class_label = "Class" + " (indicative)" * bool(spectrum and spectrum["class_basis"] == "indicative")
        panel: Panel = {
            "figures": {
                "Dv50 µm": figure(spectrum and spectrum["dv50_um"], "{:.0f}"),
                class_label: str(spectrum["size_class"]) if spectrum else UNKNOWN,
                "Dv10 µm": figure(spectrum and spectrum["dv10_um"], "{:.0f}"),
                "Dv90 µm": figure(spectrum and spectrum["dv90_um"], "{:.0f}"),
            },
            "long_figure": class_label,
            "charts": [
                self._trends[kind].chart(f"Dv50, µm ({kind})", state.is_finished),
                _sizes(spectrum, kind, bool(histogram and histogram["valid"])),
            ],
        }
        if not histogram:
            return panel | {"verdict": "No result"}
        if state.is_valve_closed and histogram["reasons"] == ["no_spray"]:
            return panel | {"verdict": "Valve closed"}
        source = f"{histogram['recording']}: " if histogram["recording"] else ""
        droplets = spectrum["droplets"] if spectrum else 0
        note = f"{source}{droplets} droplets in {histogram['window_s']:.1f}\xa0s."
        return (
            panel
            | verdict(histogram["reasons"], REASONS)
            | {"note": note, "facts": _pulses(histogram["pulses"])}
        )


def _pulses(pulses: PulseFields | None) -> dict[str, str]:
    """As the camera sees them."""
    if not pulses:
        return {}
    open_ms, close_ms = (lag_s and 1000 * lag_s for lag_s in (pulses["open_lag_s"], pulses["close_lag_s"]))
    facts = {
        "Pulses": figure(pulses["rate_hz"], "{:.3g} Hz"),
        "Duty seen": figure(pulses["duty"], "{:.0%}"),
        "Opening lag": figure(open_ms, "{:.0f} ms"),
        "Closing lag": figure(close_ms, "{:.0f} ms"),
    }
    return {label: text for label, text in facts.items() if text != UNKNOWN}


def _sizes(spectrum: SpectrumFields | None, kind: str, is_valid: bool) -> LiveChart:
    edges_um, shares = (spectrum["edges_um"], spectrum["volume_fraction"]) if spectrum else ([], [])
    return {
        "title": f"Share of volume, % ({kind})",
        "x_title": "Diameter, µm",
        "x_range": (edges_um[0], edges_um[-1]) if spectrum else _USUAL_RANGE_UM,
        "is_histogram": True,
        "x": edges_um,
        "y": [100 * share for share in shares],
        "valid": [is_valid] * len(shares),
    }
