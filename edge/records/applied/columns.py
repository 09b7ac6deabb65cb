"""The columns of the as-applied tables, which are also the properties on the maps."""

import numpy as np

from edge.core.frames import Array
from edge.messages import Fields
from edge.records.applied.boom import Application, Boom, blocked_nozzles, saving_pct
from edge.records.applied.geojson import corners
from edge.records.applied.timeline import Timeline, ratio
from edge.records.applied.travel import Travel, wrapped_deg

Columns = dict[str, Array]

_M2_PER_HA = 10_000
# These rest on the controller's reports alone.
_REPORTED = (
    *(
        "sprayed_m2",
        "blocked_m2",
        "closed_m2",
        "no_pressure_m2",
        "repeated_m2",
        "missed_m2",
        "unjudged_m2",
        "open_s",
    ),
    *("litres", "standing_litres", "assumed_litres"),
)


def figure_columns(amounts: Columns, has_reports: Array, has_speed: Array) -> Columns:
    """The amounts, left unknown rather than 0 where nothing tells them, and the ratios between them."""
    columns = {
        name: np.where(
            (has_reports | (name not in _REPORTED)) & (has_speed | ("_m2" not in name)), each, np.nan
        )
        for name, each in amounts.items()
    }
    reported_m2 = columns["sprayed_m2"] + columns["blocked_m2"] + columns["closed_m2"]
    return columns | {
        "saving_pct": saving_pct(columns),
        "litres_per_ha": _M2_PER_HA * ratio(columns["litres"] - columns["standing_litres"], reported_m2),
    }


def track_columns(timeline: Timeline, travel: Travel, applied: Application) -> Columns:
    """A row for each record."""
    records, ends_ms = timeline.records, timeline.record_edges_ms[1:]
    longitude_deg, latitude_deg = travel.fixes.ends(ends_ms, ends_ms)[0].T
    seconds = timeline.for_records(timeline.step_s)
    speed_s = timeline.for_records(timeline.step_s * ~np.isnan(travel.speed_m_s))
    reported_s = timeline.for_records(timeline.step_s * applied.known)
    amounts = {name: each.sum(1) for name, each in applied.amounts.items()}
    spectra: list[Fields] = [
        next((each for each in record["sprays"] if each["dv50_um"]), {}) for record in records
    ]

    def mean(by_step: Array) -> Array:
        return ratio(timeline.for_records(np.nan_to_num(by_step)), timeline.for_records(~np.isnan(by_step)))

    return {
        **_source_columns(timeline, np.arange(len(records)), ends_ms),
        "seconds": seconds,
        "latitude_deg": latitude_deg,
        "longitude_deg": wrapped_deg(longitude_deg),
        "heading_deg": np.degrees(travel.facing_at(ends_ms)) % 360,
        "speed_m_s": mean(travel.speed_m_s),
        "distance_m": np.where(speed_s > 0, timeline.for_records(np.abs(travel.step_m)), np.nan),
        "no_speed_s": seconds - speed_s,
        "unreported_s": seconds - reported_s,
        **figure_columns(amounts, reported_s > 0, (speed_s > 0) & applied.has_nozzles),
        "pressure_bar": mean(applied.pressure_bar),
        "duty": mean(applied.duty),
        "dv50_um": np.array([each.get("dv50_um") for each in spectra], float),
        "size_class": np.array([each.get("size_class") for each in spectra], object),
        "alarms": np.array([" ".join(alarm_names(each)) or None for each in records], object),
        "blocked_nozzles": np.array(
            [" ".join(map(str, blocked_nozzles(each))) or None for each in records], object
        ),
        "closed": np.array([each["closed"] for each in records], object),
    }


def alarm_names(record: Fields) -> list[str]:
    return sorted({name for spray in record["sprays"] for name in spray["alarms"]})


def opening_columns(
    timeline: Timeline, travel: Travel, boom: Boom, applied: Application, basis: str
) -> tuple[Columns, Array]:
    """A row for each `planned` or `reported` opening, cut where a record ends, and its corners."""
    edges_ms = timeline.record_edges_ms
    spans = np.concatenate(applied.landings[basis]).clip(0, edges_ms[-1])
    nozzles = np.repeat(np.arange(boom.nozzles), list(map(len, applied.landings[basis])))
    first, after = np.searchsorted(edges_ms, spans[:, 0], "right") - 1, np.searchsorted(edges_ms, spans[:, 1])
    pieces = (after - first).clip(0)
    whole = np.repeat(np.arange(len(spans)), pieces)
    records = first[whole] + np.arange(len(whole)) - np.repeat(np.cumsum(pieces) - pieces, pieces)
    from_ms = np.maximum(spans[whole, 0], edges_ms[records])
    to_ms = np.minimum(spans[whole, 1], edges_ms[records + 1])
    order = np.argsort(from_ms, kind="stable")
    from_ms, to_ms, records, nozzles = (each[order] for each in (from_ms, to_ms, records, nozzles[whole]))
    shapes = corners(travel, from_ms, to_ms, boom.forward_m[nozzles], boom.band_m[:, nozzles])
    longitude_deg, latitude_deg = shapes.mean((1, 2)).T
    columns = {
        **_source_columns(timeline, records, from_ms),
        "basis": np.full(len(records), basis, object),
        "nozzle": nozzles,
        "seconds": (to_ms - from_ms) / 1000,
        "length_m": np.abs(np.interp((from_ms + to_ms) / 2, timeline.middles_ms, travel.speed_m_s))
        * ((to_ms - from_ms) / 1000),
        "latitude_deg": latitude_deg,
        "longitude_deg": wrapped_deg(longitude_deg),
        "blocked": applied.is_blocked[records, nozzles].astype(np.int64),
    }
    return columns, shapes


def _source_columns(timeline: Timeline, records: Array, at_ms: Array) -> Columns:
    """Times go by the wall clock of their own record."""
    ends_ms = np.array([each["t_publish_ns"] // 1_000_000 for each in timeline.records])[records]
    times = (ends_ms + np.rint(at_ms - timeline.record_edges_ms[records + 1]).astype(np.int64)).astype(
        "M8[ms]"
    )
    return {
        "time_utc": np.array([each.replace("T", " ") for each in times.astype(str).tolist()], object),
        **{key: np.full(len(records), timeline.records[0][key], object) for key in ("pipeline", "origin")},
    }


def rows_of(columns: Columns, chosen: Array) -> Columns:
    return {name: column[chosen] for name, column in columns.items()}
