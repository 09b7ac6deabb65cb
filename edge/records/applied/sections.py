"""A shift in the report."""

import math
from collections.abc import Iterator

import numpy as np

from edge.core.size_classes import SIZE_CLASSES
from edge.records.applied.boom import saving_pct
from edge.records.applied.drawing import ALARM_WORDS, track_map
from edge.records.applied.shift import Shift
from edge.records.applied.timeline import ratio
from edge.records.words import clock, duration, last_of, origin_notices
from edge.reporting.page import FigureTable, Rows, Section
from edge.reporting.words import UNKNOWN, count

TERMS = {
    "Passed": "New ground under the nozzles' bands. Ground that is backed over counts once; a second pass, a "
    "headland or a road counts again.",
    "Sprayed": "Ground under a nozzle that the controller reported open, and was not known to be blocked.",
    "Planned": "Ground for which the plan in force asked for spray. It does not show that any valve opened.",
    "Saving": "Against every nozzle open, on the ground where the valves were reported and had pressure.",
    "Not judged": "Ground left dry because it was not seen well or had no plan. It may have needed spray.",
    "Litres": "Not metered, but worked out from the rated flow, the time open, the duty and the pressure.",
}
# A shortfall of less than this share is in the tables, but is no notice: each start has a second of it.
_MIN_NOTICED_SHARE = 0.02
# Reports lag the switching, so even a controller that obeys seems to miss the start of each opening.
_MAX_MISSED_SHARE = 0.1


def shift_section(name: str, origin: str, shift: Shift) -> Section:
    columns, total = shift.figures(), shift.whole_boom()
    tables: dict[str, FigureTable | Rows] = {}
    if shift.nozzles:
        tables |= {"Ground": {"": _ground(total)}, "Liquid": {"": _liquid(total)}}
        tables["Spray"] = {"": _spray(shift, total)}
    tables["Record"] = {"": _record(shift)}
    tables[last_of("Where alarms were raised", len(shift.episodes), shift.raised.total())] = _episodes(shift)
    shown = {"planned_m2": _area, "sprayed_m2": _area, "saving_pct": _percent, "litres": _litres}
    tables["Nozzles"] = Rows(
        ["Nozzle", "Planned", "Sprayed", "Saving", "Litres"],
        [
            [str(at), *(word(columns[key][at + 1]) for key, word in shown.items())]
            for at in range(shift.nozzles)
        ],
    )
    return Section(
        f"{name} ({origin}): {'as applied' if shift.nozzles else 'track'}",
        tables,
        [track_map(shift)],
        notices=[*origin_notices(origin), *notices(shift)],
        headline=headline(shift),
    )


def headline(shift: Shift) -> dict[str, str]:
    if not shift.nozzles:
        return {"Driven": _length(shift.totals["distance_m"])}
    total = shift.whole_boom()
    return {
        "Passed": _area(total["passed_m2"]),
        "Sprayed": _area(total["sprayed_m2"]),
        "Saving": _percent(total["saving_pct"]),
        "Litres": _litres(total["litres"]),
    }


def notices(shift: Shift) -> Iterator[str]:
    """The alarms, and then what the figures leave out."""
    totals, total = shift.totals, shift.whole_boom()

    def is_notable(part: float, whole: float) -> bool:
        return part > _MIN_NOTICED_SHARE * whole

    if shift.raised:
        names = (f"{ALARM_WORDS.get(name, name).lower()} ({times:,})" for name, times in shift.raised.items())
        yield f"Alarms were raised: {', '.join(names)}."
    if shift.breaks:
        yield (
            f"The record has {count(shift.breaks, 'breaks')} of {duration(totals['break_s'])} in all, "
            "as from a restart or a full disk. What was sprayed meanwhile is in no figure."
        )
    if not any(len(each["ends"]) for each in shift.strips):
        yield "No track was reported, so there is no map."
    elif is_notable(totals["unplaced_m"], totals["distance_m"]):
        yield f"{_length(totals['unplaced_m'])} had no position: they are in the figures, not on the map."
    if not shift.nozzles:
        return
    if math.isnan(total["open_s"]):
        yield "The controller reported no valves, so what was sprayed is unknown. Only the plan is recorded."
    elif is_notable(total["unreported_m2"], total["passed_m2"]):
        yield (
            f"No valves were reported over {_area(total['unreported_m2'])}, which is left out of "
            "the area sprayed, the saving and the litres."
        )
    if totals["no_speed_s"] >= 1 and is_notable(totals["no_speed_s"], totals["seconds"]):
        yield f"The speed was unknown for {duration(totals['no_speed_s'])}. That ground is in no area."
    if total["missed_m2"] > _MAX_MISSED_SHARE * total["planned_m2"]:
        yield f"{_area(total['missed_m2'])} of the planned ground stayed dry, and is part of the saving."
    if is_notable(total["unjudged_m2"], total["passed_m2"]):
        yield (
            f"{_area(total['unjudged_m2'])} stayed dry because it was not judged. Without it, the saving is "
            f"{_percent(_judged_saving_pct(total))}."
        )
    if math.isnan(total["litres"]) and not math.isnan(total["open_s"]):
        yield "Litres need the nozzles' flow: set targets.rated_l_min, or give --rated-l-min."
    elif is_notable(total["assumed_litres"], total["litres"]):
        yield f"No pressure was reported for {_litres(total['assumed_litres'])}, so the rated one is assumed."


def _judged_saving_pct(total: dict[str, float]) -> float:
    return float(saving_pct({name: np.array(value) for name, value in total.items()}, only_judged=True))


def _ground(total: dict[str, float]) -> dict[str, str]:
    def part(name: str) -> str:
        share = float(ratio(np.array(total[name]), np.array(total["passed_m2"])))
        return _area(total[name]) + ("" if math.isnan(share) else f" ({share:.1%})")

    parts = {"Nozzle open, but blocked": "blocked_m2", "No pressure": "no_pressure_m2"}
    return {
        "Passed": _area(total["passed_m2"]),
        "Sprayed": part("sprayed_m2"),
        "Left dry": part("closed_m2"),
        **{label: part(name) for label, name in parts.items() if total[name] > 0},
        "Valves not reported": part("unreported_m2"),
        "Planned": part("planned_m2"),
        "Planned, but left dry": part("missed_m2"),
        "Left dry, and not judged": part("unjudged_m2"),
        "Sprayed while backing or retracing": _area(total["repeated_m2"]),
    }


def _liquid(total: dict[str, float]) -> dict[str, str]:
    opened_m2, rate = total["sprayed_m2"] + total["repeated_m2"], total["litres_per_ha"]
    reported_m2 = total["sprayed_m2"] + total["blocked_m2"] + total["closed_m2"]
    moving_litres = total["litres"] - total["standing_litres"]
    return {
        "Used": _litres(total["litres"]),
        "Of that, standing or at no known speed": _litres(total["standing_litres"]),
        "Mean rate": UNKNOWN if math.isnan(rate) else f"{rate:,.1f} L/ha",
        "Broadcast, at the same dose": _litres(
            moving_litres * reported_m2 / opened_m2 if opened_m2 else math.nan
        ),
        "Saving": _percent(total["saving_pct"]),
        "Saving on judged ground alone": _percent(_judged_saving_pct(total)),
    }


def _spray(shift: Shift, total: dict[str, float]) -> dict[str, str]:
    """An alarm that nothing watched for must not read as none raised."""
    if math.isnan(total["sprayed_m2"]):
        return {}
    nozzles = {nozzle for name, nozzle in shift.watched if name == "flow_lost"}
    numbers = [f"nozzle {each}" for each in range(shift.nozzles) if each in nozzles]
    numbers += ["a nozzle of unknown number"] * (None in nozzles)
    classes = [each for each in SIZE_CLASSES if shift.class_m2.get(each)]
    has_band = any(name == "size_class" for name, _ in shift.watched)
    is_judged = shift.raised["size_class"] or (has_band and classes)
    return {
        **{f"Sprayed {each}": _area(shift.class_m2[each]) for each in classes},
        "Sprayed with no valid spectrum": _area(shift.class_m2[None]),
        "Sprayed out of class": _area(shift.alarm_m2.get("size_class", 0)) if is_judged else "not checked",
        **{
            f"Sprayed during {name}": _area(m2) for name, m2 in shift.alarm_m2.items() if name != "size_class"
        },
        "Watched for blocking": ", ".join(numbers) or "no nozzle",
    }


def _record(shift: Shift) -> dict[str, str]:
    totals = shift.totals
    return {
        "From, UTC": clock(shift.first_ns),
        "To, UTC": clock(shift.last_ns),
        "Recorded": duration(totals["seconds"]),
        "Speed unknown": duration(totals["no_speed_s"]),
        **({"Valves not reported": duration(totals["unreported_s"])} if shift.nozzles else {}),
        "Driven": _length(totals["distance_m"]),
        "Of that, not on the map": _length(totals["unplaced_m"]),
    }


def _episodes(shift: Shift) -> Rows:
    rows = [
        [
            str(number),
            ALARM_WORDS.get(each.alarm, each.alarm),
            each.pipeline + ("" if each.nozzle is None else f", nozzle {each.nozzle}"),
            each.time_utc[:19],
            duration(each.seconds),
            _length(each.distance_m),
            "{1:.6f}, {0:.6f}".format(*each.place) if each.place else UNKNOWN,
        ]
        for number, each in enumerate(shift.episodes, 1)
    ]
    return Rows(["Mark", "Alarm", "Seen by", "From, UTC", "For", "Driven", "Latitude, longitude"], rows)


def _worded(value: float, unit: str) -> str:
    """Three significant digits, or whole units."""
    decimals = 0 if value >= 100 or value < 0.005 else 1 if value >= 10 else 2
    return UNKNOWN if math.isnan(value) else f"{value:,.{decimals}f}\xa0{unit}"


def _area(m2: float) -> str:
    return f"{m2 / 10_000:,.2f}\xa0ha" if m2 >= 10_000 else _worded(m2, "m²")


def _length(metres: float) -> str:
    return _worded(metres / 1000, "km") if metres >= 10_000 else _worded(metres, "m")


def _litres(litres: float) -> str:
    return _worded(litres, "L")


def _percent(pct: float) -> str:
    return UNKNOWN if math.isnan(pct) else f"{pct:.1f}%"
