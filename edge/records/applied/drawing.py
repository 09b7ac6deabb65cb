"""A shift's track for the report, shaded by the share sprayed and marked where alarms were raised."""

import math
from collections.abc import Iterator

import numpy as np

from edge.core.frames import Array
from edge.records.applied.columns import Columns
from edge.records.applied.shift import Shift
from edge.records.applied.timeline import ratio
from edge.records.applied.travel import metres_per_degree, wrapped_deg
from edge.reporting.track_map import Layer, TrackMap

ALARM_WORDS = {"size_class": "Out of class", "flow_lost": "No flow"}
_ALARM_COLOURS = {"size_class": "#e69f00", "flow_lost": "#d00000"}
# By the most that is sprayed, in percent.
_SHADES = {0: "#d9e6d0", 5: "#b5d4ea", 15: "#7ab4dc", 30: "#4292c6", 60: "#1c64a8", 100: "#08306b"}
# A shade is that of several records together, so that a long shift makes a small drawing.
_MAX_SHADED_PIECES = 6000


def track_map(shift: Shift) -> TrackMap | None:
    strips = {name: np.concatenate([each[name] for each in shift.strips]) for name in shift.strips[0]}
    if not len(ends := strips["ends"]):
        return None
    scale = metres_per_degree(np.median(ends[:, 0, 1]))

    def in_metres(places: object) -> Array:
        return wrapped_deg(np.array(places) - ends[0, 0]) * scale

    ground = _shades(strips) if shift.nozzles else [Layer("Track", _SHADES[30], np.ones(len(ends), bool))]
    labels = [(in_metres(each.place), str(at)) for at, each in enumerate(shift.episodes, 1) if each.place]
    note = "North is up. An alarm is drawn from when it was raised, which is some seconds after its cause."
    return TrackMap("Track", in_metres(ends), shift.width_m, [*ground, *_marks(strips)], labels, note)


def _shades(strips: Columns) -> Iterator[Layer]:
    total = len(strips["ends"])
    piece = np.arange(total) // math.ceil(total / _MAX_SHADED_PIECES)
    passed, sprayed, unreported = (
        np.bincount(piece, np.nan_to_num(strips[name]))[piece]
        for name in ("passed_m2", "sprayed_m2", "unreported_m2")
    )
    is_new = passed > 0
    is_reported = is_new & (unreported <= passed / 2)
    yield Layer("No new ground", "#e1e6e9", ~is_new)
    yield Layer("Valves not reported", "#cc79a7", is_new & ~is_reported)
    shades = np.searchsorted([*_SHADES][:-1], 100 * ratio(sprayed, passed - unreported))
    for at, (pct, colour) in enumerate(_SHADES.items()):
        yield Layer(
            f"Up to {pct}% sprayed" if pct else "Nothing sprayed", colour, is_reported & (shades == at)
        )


def _marks(strips: Columns) -> Iterator[Layer]:
    alarms = [(each or "").split() for each in strips["alarms"]]
    yield Layer(
        "Another alarm", "#1c2429", np.array([bool({*each} - {*ALARM_WORDS}) for each in alarms]), True
    )
    for name, colour in _ALARM_COLOURS.items():
        yield Layer(ALARM_WORDS[name], colour, np.array([name in each for each in alarms]), True)
