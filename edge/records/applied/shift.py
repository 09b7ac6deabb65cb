"""One pipeline's `boom` records of one origin, added up for the report as their rows are written."""

import math
from collections import Counter, defaultdict, deque
from dataclasses import dataclass

import numpy as np

from edge.core.frames import Array
from edge.messages import Fields
from edge.records.applied.boom import Application, Boom, Rating
from edge.records.applied.columns import (
    Columns,
    alarm_names,
    figure_columns,
    opening_columns,
    rows_of,
    track_columns,
)
from edge.records.applied.files import AppliedFiles
from edge.records.applied.geojson import corners
from edge.records.applied.timeline import Timeline, TimelineCutter
from edge.records.applied.travel import Odometer, Travel
from edge.records.summary import LISTED

_ADDED_UP = ("seconds", "distance_m", "no_speed_s", "unreported_s")


@dataclass
class Episode:
    """The records in a row during which one alarm was raised."""

    alarm: str
    pipeline: str
    nozzle: int | None
    time_utc: str
    seconds: float = 0.0
    distance_m: float = 0.0
    # Longitude and latitude of the first fix.
    place: tuple[float, float] | None = None


class Shift:
    def __init__(self, files: AppliedFiles, rating: Rating) -> None:
        self._files, self._rating = files, rating
        self.first_ns = self.last_ns = 0
        self.totals: defaultdict[str, float] = defaultdict(float)
        # By name, an array with a value for each nozzle.
        self.amounts: Columns = {}
        # Sprayed ground, by the class of the spray or None, and by the alarms that were raised.
        self.class_m2: defaultdict[str | None, float] = defaultdict(float)
        self.alarm_m2: defaultdict[str, float] = defaultdict(float)
        # The alarms that a pipeline was watching for, each with its nozzle or None.
        self.watched: set[tuple[str, int | None]] = set()
        self.episodes: deque[Episode] = deque(maxlen=LISTED)
        self.raised: Counter[str] = Counter()
        self.breaks = 0
        self.width_m = 0.0
        # For the drawing: columns for each Timeline's records that are on the map.
        self.strips: list[Columns] = []
        self._last: Fields | None = None

    def add(self, record: Fields) -> None:
        last, self._last = self._last, record
        is_break = last is not None and (
            (last["run_id"], last["start_ms"] + last["length_ms"]) != (record["run_id"], record["start_ms"])
        )
        if last is None or is_break or last["boom"] != record["boom"]:
            if last:
                self._add_timeline(self._cutter.rest())
            self._begin(record)
        if is_break:
            self.breaks += 1
            self.totals["break_s"] += max(record["t_capture_ns"] - self.last_ns, 0) / 1e9
        self.first_ns, self.last_ns = self.first_ns or record["t_capture_ns"], record["t_publish_ns"]
        if timeline := self._cutter.add(record):
            self._add_timeline(timeline)

    def finish(self) -> None:
        assert self._last
        self._add_timeline(self._cutter.rest())
        if self.nozzles:
            figures = self.figures()
            nozzles = np.array(["all", *map(str, range(self.nozzles))], object)
            names = {key: np.full(len(nozzles), self._last[key], object) for key in ("pipeline", "origin")}
            self._files.add_rows("totals.csv", names | {"nozzle": nozzles} | figures)

    @property
    def nozzles(self) -> int:
        return len(self.amounts["passed_m2"])

    def figures(self) -> Columns:
        """The first value of each is that of the whole boom, and then come the nozzles'."""
        has_reports, has_speed = (
            np.array(self.totals[name] < self.totals["seconds"]) for name in ("unreported_s", "no_speed_s")
        )
        amounts = {name: np.r_[each.sum(), each] for name, each in self.amounts.items()}
        return figure_columns(amounts, has_reports, has_speed)

    def whole_boom(self) -> dict[str, float]:
        return {name: float(column[0]) for name, column in self.figures().items()}

    def _begin(self, record: Fields) -> None:
        self._cutter, self._odometer = TimelineCutter(), Odometer()
        self._boom = Boom(record["boom"], self._rating)
        self._ongoing: dict[tuple[str, str], Episode] = {}

    def _add_timeline(self, timeline: Timeline) -> None:
        boom, travel = self._boom, Travel(timeline, self._odometer, self._boom.min_speed_m_s)
        applied = Application(timeline, travel, boom)
        columns = track_columns(timeline, travel, applied)
        for name in _ADDED_UP:
            self.totals[name] += np.nansum(columns[name])
        for name, each in applied.amounts.items():
            # A reload may change the number of nozzles.
            old = self.amounts.get(name, np.zeros(0))
            total = self.amounts[name] = np.pad(old, (0, max(boom.nozzles - len(old), 0)))
            total[: boom.nozzles] += each.sum(0)
        self._add_sprays(timeline, columns)

        is_active = (columns["distance_m"] > 0) | (columns["open_s"] > 0) | (columns["planned_s"] > 0)
        self._files.add_rows("track.csv", rows_of(columns, is_active))
        self._add_strips(timeline, travel, columns, is_active)
        for basis in applied.landings if self._files.has_openings and boom.nozzles else ():
            openings, shapes = opening_columns(timeline, travel, boom, applied, basis)
            self._files.add_rows("openings.csv", openings)
            self._files.add_features(f"{basis}.geojson", shapes.reshape(-1, 4, 2), openings)

    def _add_strips(self, timeline: Timeline, travel: Travel, columns: Columns, is_active: Array) -> None:
        boom, edges_ms = self._boom, timeline.record_edges_ms
        if boom.nozzles:
            sides_m = np.array([boom.band_m.min(), boom.band_m.max()])
            self.width_m = sides_m[1] - sides_m[0]
            swept = corners(travel, edges_ms[:-1], edges_ms[1:], boom.forward_m.mean(), sides_m)
            shapes, ends = swept.reshape(-1, 4, 2), swept.mean(2)
        else:
            shapes = ends = travel.fixes.ends(edges_ms[:-1], edges_ms[1:]).swapaxes(0, 1)
            shapes[(np.abs(ends[:, 1] - ends[:, 0]) < 1e-7).all(1)] = np.nan
        self._files.add_features("map.geojson", shapes[is_active], rows_of(columns, is_active))
        is_placed = ~np.isnan(ends).any((1, 2))
        self.totals["unplaced_m"] += np.nansum(columns["distance_m"][~is_placed])
        drawn = {name: columns[name] for name in ("passed_m2", "sprayed_m2", "unreported_m2", "alarms")}
        self.strips.append(rows_of(drawn | {"ends": ends}, is_active & is_placed))

    def _add_sprays(self, timeline: Timeline, columns: Columns) -> None:
        sprayed_m2, distance_m = (np.nan_to_num(columns[name]) for name in ("sprayed_m2", "distance_m"))
        for at, record in enumerate(timeline.records):
            self.class_m2[columns["size_class"][at]] += sprayed_m2[at]
            for name in alarm_names(record):
                self.alarm_m2[name] += sprayed_m2[at]
            earlier, self._ongoing = self._ongoing, {}
            for spray in record["sprays"]:
                self.watched.update((name, spray["nozzle"]) for name in spray["watched_for"])
                for name in spray["alarms"]:
                    if not (episode := earlier.get((name, spray["pipeline"]))):
                        episode = Episode(name, spray["pipeline"], spray["nozzle"], columns["time_utc"][at])
                        self.episodes.append(episode)
                        self.raised[name] += 1
                    self._ongoing[name, spray["pipeline"]] = episode
                    episode.seconds += columns["seconds"][at]
                    episode.distance_m += distance_m[at]
                    if not episode.place and not math.isnan(columns["latitude_deg"][at]):
                        episode.place = columns["longitude_deg"][at], columns["latitude_deg"][at]
