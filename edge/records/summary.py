"""What the report says of one pipeline, gathered in memory that does not grow with the log."""

import math
from collections import Counter, defaultdict, deque
from dataclasses import dataclass

import numpy as np

from edge.core.frames import Array
from edge.core.size_classes import KINDS
from edge.core.spectrum import BINS_PER_OCTAVE
from edge.messages import Fields

TRENDS = ("dv10_um", "dv50_um", "dv90_um", "v100_pct")
LISTED = 100
_SLOTS = 200


@dataclass
class DaemonRun:
    """One start of the daemon."""

    run_id: str
    first_ns: int
    last_ns: int
    # Where it begins and ends on the axis of logged time.
    from_s: float
    to_s: float


class SpectrumHistory:
    """The valid windows of one kind of spectrum, each weighted by the time that it stood for."""

    def __init__(self) -> None:
        self.class_s: defaultdict[str, float] = defaultdict(float)
        self.bases: set[str] = set()
        self.v100_lower_bound = False
        # By a bin's place in the series of edges through 100 µm.
        self._volume: defaultdict[int, float] = defaultdict(float)
        # Weighted sums of 1, the logged time and TRENDS. Slots are merged in pairs whenever they run out.
        self._sums = np.zeros((_SLOTS, 2 + len(TRENDS)))
        self._slot_s = 0.1

    def add(self, spectrum: Fields, at_s: float, seconds: float) -> None:
        self.class_s[spectrum["size_class"]] += seconds
        self.bases.add(spectrum["class_basis"])
        self.v100_lower_bound |= spectrum["v100_lower_bound"]
        first = round(math.log2(spectrum["edges_um"][0] / 100) * BINS_PER_OCTAVE)
        for place, share in enumerate(spectrum["volume_fraction"], first):
            self._volume[place] += share * seconds
        while (slot := int(at_s / self._slot_s)) >= _SLOTS:
            merged = self._sums[::2] + self._sums[1::2]
            self._sums, self._slot_s = np.concatenate([merged, np.zeros_like(merged)]), 2 * self._slot_s
        self._sums[slot] += seconds * np.array([1, at_s, *(spectrum[name] for name in TRENDS)])

    @property
    def seconds(self) -> float:
        return float(self._sums[:, 0].sum())

    def means(self) -> dict[str, float]:
        return dict(zip(TRENDS, self._sums[:, 2:].sum(0) / self.seconds, strict=True))

    def trends(self) -> dict[str, Array]:
        """`at_s` and TRENDS, averaged in each slot that has a valid window."""
        filled = self._sums[self._sums[:, 0] > 0]
        return dict(zip(("at_s", *TRENDS), (filled[:, 1:] / filled[:, :1]).T, strict=True))

    def mean_spectrum(self) -> Fields:
        places = range(min(self._volume), max(self._volume) + 2)
        return {
            "edges_um": [100 * 2 ** (place / BINS_PER_OCTAVE) for place in places],
            "volume_fraction": [self._volume.get(place, 0) / self.seconds for place in places[:-1]],
        }


class CardHistory:
    def __init__(self) -> None:
        self.count = 0
        self.latest: deque[Fields] = deque(maxlen=LISTED)

    def add(self, message: Fields) -> None:
        self.count += 1
        self.latest.append(message)


class LogSummary:
    """Time is added up from the windows' own periods, so no step of the wall clock disturbs it."""

    def __init__(self) -> None:
        self.histograms = self.missing = self.run_count = self.alarm_count = 0
        self.logged_s = self.valid_s = 0.0
        self.reason_s: defaultdict[str, float] = defaultdict(float)
        self.spectra: dict[str, SpectrumHistory] = {}
        self.raised: Counter[str] = Counter()
        self.first_ns: int | None = None
        self.runs: deque[DaemonRun] = deque(maxlen=LISTED)
        # Each with its place in logged time.
        self.alarms: deque[tuple[float, Fields]] = deque(maxlen=LISTED)
        self._next_seq: dict[str, int] = {}

    def add_histogram(self, message: Fields) -> None:
        run = self._count_message("histogram", message)
        seconds = message["period"]["seconds"] or 0.0
        self.histograms += 1
        self.logged_s = run.to_s = self.logged_s + seconds
        for reason in message["reasons"]:
            self.reason_s[reason] += seconds
        if message["valid"] and seconds:
            self.valid_s += seconds
            for kind in KINDS:
                if message[kind]:
                    spectra = self.spectra.get(kind) or self.spectra.setdefault(kind, SpectrumHistory())
                    spectra.add(message[kind], self.logged_s, seconds)

    def add_alarm(self, message: Fields) -> None:
        self._count_message("alarm", message)
        if message.get("update"):
            return
        self.alarm_count += 1
        self.raised[message["alarm"]] += message["active"]
        self.alarms.append((self.logged_s, message))

    def _count_message(self, topic: str, message: Fields) -> DaemonRun:
        t_ns = message["t_publish_ns"]
        if self.first_ns is None:
            self.first_ns = t_ns
        if not self.runs or self.runs[-1].run_id != message["run_id"]:
            self.runs.append(DaemonRun(message["run_id"], t_ns, t_ns, self.logged_s, self.logged_s))
            self.run_count += 1
            # What went before the first record is not missing: the cap or --since has cut it off.
            self._next_seq = {} if self.run_count == 1 else {"histogram": 0, "alarm": 0}
        self.missing += max(message["seq"] - self._next_seq.get(topic, message["seq"]), 0)
        self._next_seq[topic] = message["seq"] + 1
        self.runs[-1].last_ns = t_ns
        return self.runs[-1]
