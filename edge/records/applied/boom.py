"""What each nozzle did to the ground that it passed."""

import math
from typing import NamedTuple

import numpy as np

from edge.core.frames import Array
from edge.messages import Fields
from edge.records.applied.timeline import Timeline, join, ratio
from edge.records.applied.travel import Travel

# Under this, an open nozzle sprays nothing.
_MIN_PRESSURE_BAR = 0.1
_MIN_TURNING_RADIUS_M = 1.0
# A standing receiver gives speeds of up to this, which would add up to hectares while it is parked.
_MAX_STANDING_M_S = 0.1
# That of a pipeline whose track alone is recorded.
_NO_BOOM = {
    **{"forward_m": [], "right_m": [], "width_m": [], "rated_l_min": []},
    **{"open_lag_s": 0, "close_lag_s": 0, "rated_bar": 1, "antenna": {"forward_m": 0, "right_m": 0}},
}


class Rating(NamedTuple):
    """Stands in for what the log says of the nozzles' flow."""

    l_min: float | None = None
    bar: float | None = None


class Boom:
    """The arrays have a value for each nozzle. Places are measured from the antenna."""

    def __init__(self, logged: Fields | None, rating: Rating) -> None:
        fields: Fields = logged or _NO_BOOM
        self.forward_m, self.right_m = (
            np.array(fields[key], float) - fields["antenna"][key] for key in ("forward_m", "right_m")
        )
        self.nozzles = len(self.right_m)
        self.band_m = self.right_m + np.outer([-0.5, 0.5], fields["width_m"])
        self.lags_ms = 1000 * np.array([fields["open_lag_s"], fields["close_lag_s"]])
        self.rated_l_min = np.array([rating.l_min or each for each in fields["rated_l_min"]], float)
        self.min_speed_m_s = min(fields.get("min_speed_m_s", math.inf), _MAX_STANDING_M_S)
        self.rated_bar = rating.bar or fields["rated_bar"]
        # Ground in several bands is shared among their nozzles, so that it counts once.
        cuts_m = np.unique(self.band_m)
        covers = (self.band_m[0, :, None] <= cuts_m[:-1]) & (self.band_m[1, :, None] >= cuts_m[1:])
        self.own_width_m = covers @ (np.diff(cuts_m) / np.maximum(covers.sum(0), 1))

    def landings(self, timeline: Timeline, key: str) -> list[Array]:
        """For each nozzle, the spans in which spray lands after its `planned` or `reported` commands."""
        return [join(timeline.spans(key, nozzle) + self.lags_ms) for nozzle in range(self.nozzles)]


class Application:
    """`amounts` holds, by name, an array of records by nozzles. All of them can be added up."""

    def __init__(self, timeline: Timeline, travel: Travel, boom: Boom) -> None:
        self.landings = {key: boom.landings(timeline, key) for key in ("planned", "reported")}
        self.pressure_bar, self.duty = timeline.held("pressure_bar"), timeline.held("duty")
        self.known = timeline.share_in(timeline.spans("reporting"))
        planning = timeline.share_in(timeline.spans("planning"))
        judged = planning * (1 - timeline.for_steps(each["unseen_share"] for each in timeline.records))
        self.has_nozzles = boom.nozzles > 0
        self.is_blocked = np.zeros((len(timeline.records), boom.nozzles), bool)
        for row, record in zip(self.is_blocked, timeline.records, strict=True):
            row[blocked_nozzles(record)] = True

        # From here on, a step is a row and a nozzle is a column. These are shares of a step.
        known, step_s, pressure_bar = (
            self.known[:, None],
            timeline.step_s[:, None],
            self.pressure_bar[:, None],
        )
        planned, reported = (
            np.array([timeline.share_in(each) for each in spans]).reshape(-1, len(known)).T
            for spans in self.landings.values()
        )
        duty = np.nan_to_num(self.duty, nan=1)[:, None]
        ready = known * ~(pressure_bar < _MIN_PRESSURE_BAR)
        opened = np.minimum(reported, ready) * (duty > 0)
        spraying = opened * ~timeline.for_steps(self.is_blocked)

        # In a turn, the outer nozzles go further.
        max_curvature = 1 / np.abs(boom.right_m).max(initial=_MIN_TURNING_RADIUS_M)
        curvature = travel.curvature_per_m.clip(-max_curvature, max_curvature)
        width_m = boom.own_width_m * (1 - np.outer(curvature, boom.right_m))
        new_m2 = travel.new_m[:, None] * width_m
        old_m2 = (np.abs(travel.step_m) - travel.new_m)[:, None] * width_m

        # Flow through an orifice goes with the square root of the pressure.
        scale = np.sqrt(np.nan_to_num(pressure_bar / boom.rated_bar, nan=1)) * duty
        litres = spraying * step_s * scale * boom.rated_l_min / 60
        by_step = {
            "passed_m2": new_m2,
            "planned_m2": new_m2 * planned,
            "sprayed_m2": new_m2 * spraying,
            "blocked_m2": new_m2 * (opened - spraying),
            "closed_m2": new_m2 * (ready - opened),
            "no_pressure_m2": new_m2 * (known - ready),
            "unreported_m2": new_m2 * (1 - known),
            "repeated_m2": old_m2 * spraying,
            "missed_m2": new_m2 * (np.minimum(planned, ready) - opened).clip(0),
            "unjudged_m2": new_m2 * ready * (1 - judged[:, None]),
            "planned_s": step_s * planned,
            "open_s": step_s * np.minimum(reported, known),
            "litres": litres,
            "standing_litres": litres * (travel.step_m == 0)[:, None],
            "assumed_litres": litres * np.isnan(pressure_bar),
        }
        self.amounts = {name: timeline.for_records(each) for name, each in by_step.items()}
        # A plan says how much was unseen, but not under which nozzles. It is taken to be under closed ones.
        closed_m2 = self.amounts["closed_m2"]
        share = ratio(self.amounts["unjudged_m2"].sum(1), closed_m2.sum(1), 0).clip(max=1)
        self.amounts["unjudged_m2"] = closed_m2 * share[:, None]


def blocked_nozzles(record: Fields) -> list[int]:
    sprays = (each for each in record["sprays"] if "flow_lost" in each["alarms"])
    return sorted({each["nozzle"] for each in sprays if each["nozzle"] is not None})


def saving_pct(amounts: dict[str, Array], only_judged: bool = False) -> Array:
    """Against every nozzle open over the same ground. A blocked nozzle saves nothing."""
    opened_m2 = amounts["sprayed_m2"] + amounts["blocked_m2"]
    closed_m2 = amounts["closed_m2"] - only_judged * amounts["unjudged_m2"]
    return 100 * ratio(closed_m2 - amounts["repeated_m2"], opened_m2 + closed_m2)
