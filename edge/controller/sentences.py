"""What a GNSS receiver says in a line of NMEA 0183, or of gpsd's JSON. A damaged line says nothing.

The keys are `latitude_deg`, `longitude_deg`, `speed_m_s`, `course_deg` (the way it moves) and `heading_deg`
(the way it points, which takes two antennas).
"""

import json
import operator
import re
from functools import reduce
from typing import Any

Reading = dict[str, float]

_M_S_PER_KNOT = 1852 / 3600
# A talker that starts with P is a maker's own: Garmin's PGRMC is no RMC.
_SENTENCE = re.compile(rb"\$([A-OQ-Z][A-Z](?:RMC|GGA|VTG|HDT),[^$*]*)\*([0-9A-Fa-f]{2})")
# No fix, a position that was typed in, and a simulated one: as GGA's quality, and as RMC's and VTG's mode.
_UNUSABLE_QUALITIES, _UNUSABLE_MODES = ("", "0", "7", "8"), ("N", "M", "S")
_GPSD_SIMULATED = 8
_GPSD_KEYS = {"lat": "latitude_deg", "lon": "longitude_deg", "speed": "speed_m_s", "track": "course_deg"}
_RANGES = {
    "latitude_deg": (-90, 90),
    "longitude_deg": (-180, 180),
    "speed_m_s": (0, 100),
    "course_deg": (0, 360),
    "heading_deg": (0, 360),
}


def parse_nmea(line: bytes) -> Reading:
    match = _SENTENCE.search(line)
    if not match or reduce(operator.xor, match[1]) != int(match[2], 16):
        return {}
    try:
        name, *fields = match[1].decode().split(",")
        return _checked(_nmea_values(name[2:], fields))
    except (ValueError, IndexError, KeyError):
        return {}


def parse_gpsd(line: bytes) -> Reading:
    try:
        report = json.loads(line)
        if report["class"] == "ATT":
            return _checked({"heading_deg": report.get("heading")})
        # When the fix is lost, gpsd 3.22 may keep the mode and the position, and drop only the speed.
        has_fix = report["class"] == "TPV" and report["mode"] >= 2 and "speed" in report
        if has_fix and report.get("status") != _GPSD_SIMULATED:
            return _checked({name: report.get(key) for key, name in _GPSD_KEYS.items()})
    except (ValueError, KeyError, TypeError):
        pass
    return {}


def _nmea_values(kind: str, fields: list[str]) -> dict[str, float | None]:
    # Before NMEA 2.3, RMC and VTG have no mode.
    if kind == "RMC" and fields[1] == "A" and "".join(fields[11:12]) not in _UNUSABLE_MODES:
        return _motion(fields[6], fields[7]) | _position(*fields[2:6])
    if kind == "GGA" and fields[5] not in _UNUSABLE_QUALITIES:
        return _position(*fields[1:5])
    if kind == "VTG" and fields[5] == "N" and "".join(fields[8:9]) not in _UNUSABLE_MODES:
        return _motion(fields[4], fields[0])
    return {"heading_deg": float(fields[0])} if kind == "HDT" else {}


def _position(latitude: str, north_south: str, longitude: str, east_west: str) -> dict[str, float | None]:
    return {
        "latitude_deg": _degrees(latitude) * {"N": 1, "S": -1}[north_south],
        "longitude_deg": _degrees(longitude) * {"E": 1, "W": -1}[east_west],
    }


def _degrees(text: str) -> float:
    """From degrees and minutes run together, as in 4807.038."""
    degrees, minutes = divmod(float(text), 100)
    if degrees < 0 or minutes > 60:
        raise ValueError
    return degrees + minutes / 60


def _motion(knots: str, course: str) -> dict[str, float | None]:
    return {
        "speed_m_s": float(knots) * _M_S_PER_KNOT if knots else None,
        "course_deg": float(course) if course else None,
    }


def _checked(values: dict[str, Any]) -> Reading:
    reading = {name: float(value) for name, value in values.items() if value is not None}
    is_whole = ("latitude_deg" in reading) == ("longitude_deg" in reading)
    in_range = all(_RANGES[name][0] <= value <= _RANGES[name][1] for name, value in reading.items())
    return reading if is_whole and in_range else {}
