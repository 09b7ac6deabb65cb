"""The timing of a spray, from how much of it is in each frame. Times are seconds."""

from typing import NamedTuple

import numpy as np

from edge.core.frames import Array

# A report may reach us a little after the spray does.
MIN_DELAY_S, MAX_DELAY_S = -0.05, 0.5
_DELAYS_S = np.arange(MIN_DELAY_S, MAX_DELAY_S, 0.002)
_LAG_OFFSETS_S = np.arange(-200, 201) / 1000
# Few droplets carry much weight, so this many are worth one independent sample.
_DROPLETS_PER_SAMPLE = 8
_MIN_Z = 5
_MIN_EDGES = 3
# The spray answers an edge if it is this much denser on the open side. Most edges must be answered.
_MIN_EDGE_RATIO, _MIN_ANSWERED_SHARE = 1.5, 0.7
# Chance alone gives that ratio at one edge in several, so a few edges must each show this one.
_MIN_LONE_EDGE_RATIO = 5
# Droplets a second, times edges: with this many, a lag is good to about 3 ms.
_MIN_EDGE_DROPLETS_PER_S = 3000

# Slower than this, a spot sprayer's bursts would often look regular by chance.
_MIN_RATE_HZ, _MAX_RATE_HZ = 4.5, 200
_MIN_FRAMES_PER_PULSE = 5
_BIN_S, _FFT_BINS, _PHASE_BINS = 0.001, 1 << 15, 100
# Rayleigh's statistic. Chance gives this much at some rate about once in 400 tries.
_MIN_POWER = 12
_EDGE_SAMPLES = 8
_DUTIES = np.linspace(1, 0, 21)
# The spray is steady if no rate holds this share of it. Pulses of 70% duty put 37% at their own.
_MAX_STEADY_AMPLITUDE, _MIN_STEADY_DROPLETS = 0.2, 500


class Trace(NamedTuple):
    """Each frame's time and amount of spray, and the distinct droplets in them all."""

    t_s: Array
    amount: Array
    droplets: float


class Response(NamedTuple):
    delay_s: float
    # Whether the spray clearly follows the valve. If not, the delay is only the best guess.
    is_clear: bool
    open_lag_s: float | None = None
    close_lag_s: float | None = None


class Pulses(NamedTuple):
    # None, with a duty of 1, for a spray that clearly has no pulses.
    rate_hz: float | None
    duty: float | None
    # How far chance and the spread of flight times may have moved the duty.
    duty_margin: float | None = None


def find_response(trace: Trace, edges_s: Array, opens: Array, expected_delay_s: float) -> Response:
    """How the spray follows a valve's edges, of which `opens` marks the openings. Closings lie between."""
    t_s, running = trace.t_s, np.append(0, trace.amount.cumsum())
    places = t_s.searchsorted(edges_s[:, None] + _DELAYS_S)
    signs = np.where(opens, -1, 1)
    scores = _contrast(
        signs @ places / len(t_s) + opens[-1], signs @ running[places] / running[-1] + opens[-1]
    )
    best = _nearest_peak(scores, expected_delay_s)
    delay_s = float(_DELAYS_S[best])

    # The frames round each edge, as far as its neighbours.
    seen_s = edges_s + delay_s
    bounds_s = np.concatenate([[-np.inf], seen_s, [np.inf]])[:, None]
    around = t_s.searchsorted((seen_s[:, None] + _LAG_OFFSETS_S).clip(bounds_s[:-2], bounds_s[2:]))
    ends = around[:, [0, len(_LAG_OFFSETS_S) // 2, -1]]
    before, after = (np.diff(running[ends]) / np.diff(ends).clip(1)).T
    high, low = np.where(opens, [after, before], [before, after])
    is_in_view = np.diff(ends).min(axis=1) > 0
    # While the nozzle is blocked or stuck open, its edges say nothing of the lags.
    min_ratio = _MIN_EDGE_RATIO if is_in_view.sum() >= 2 * _MIN_EDGES else _MIN_LONE_EDGE_RATIO
    is_answered = is_in_view & (high > min_ratio * low)
    if (
        scores[best] * (trace.droplets / _DROPLETS_PER_SAMPLE) ** 0.5 < _MIN_Z
        or is_answered.sum() <= _MIN_ANSWERED_SHARE * is_in_view.sum()
    ):
        return Response(delay_s, False)
    is_answered &= seen_s + _LAG_OFFSETS_S[-1] < t_s[-1]
    count = min(np.sum(is_answered & opens), np.sum(is_answered & ~opens))
    droplets_per_s = trace.droplets / np.ptp(t_s) * high[is_answered].sum() / max(is_answered.sum(), 1)
    if count < _MIN_EDGES or count * droplets_per_s / trace.amount.mean() < _MIN_EDGE_DROPLETS_PER_S:
        return Response(delay_s, True)

    # An edge is where the amount passes half way. The amount's excess over that, summed, turns there.
    excess = running[around] - np.mean((high + low)[is_answered]) / 2 * around
    turns = (
        excess[is_answered & opens].sum(axis=0).argmin(),
        excess[is_answered & ~opens].sum(axis=0).argmax(),
    )
    open_s, close_s = (delay_s + _LAG_OFFSETS_S[list(turns)]).tolist()
    return Response((open_s + close_s) / 2, True, open_s, close_s)


def find_pulses(trace: Trace, fps: float) -> Pulses | None:
    """The rate from the periodogram, and the duty from the frames folded at that rate."""
    t_s, amount = trace.t_s - trace.t_s[0], trace.amount
    if not amount.any():
        return None
    rates_hz, amplitudes = _periodogram(trace, fps, _FFT_BINS)
    peak = amplitudes.argmax()
    if amplitudes[peak] < _MAX_STEADY_AMPLITUDE and trace.droplets >= _MIN_STEADY_DROPLETS:
        return Pulses(None, 1.0, 0.0)
    samples = trace.droplets / _DROPLETS_PER_SAMPLE
    if amplitudes[peak] ** 2 * samples < _MIN_POWER:
        return None
    # Short pulses have harmonics about as strong as their fundamental.
    harmonic = max(n for n in range(1, 6) if amplitudes[round(peak / n)] >= 0.7 * amplitudes[peak])
    rate_hz = float(rates_hz[peak] / harmonic)
    if not _MIN_RATE_HZ <= rate_hz <= fps / _MIN_FRAMES_PER_PULSE:
        return None

    cycles = t_s * rate_hz
    phase = (cycles % 1 * _PHASE_BINS).astype(int)
    frames = np.bincount(phase, minlength=_PHASE_BINS)
    levels = np.bincount(phase, amount, _PHASE_BINS)[frames > 0] / frames[frames > 0]
    start, duty, share = _brightest_arc(levels / levels.sum())
    if (1 - share) / (1 - duty) > 0.3 * share / duty:
        return None
    # A few bursts fold neatly at many rates, but leave most of those cycles empty.
    cycle = (cycles + 1 - np.flatnonzero(frames)[start] / _PHASE_BINS).astype(int)
    by_cycle = np.bincount(cycle, amount)[np.bincount(cycle) > 0]
    if np.mean(by_cycle > 0.02 * by_cycle.mean()) < 0.7:
        return None
    # Blur puts a quarter of its width outside the pulse, and can widen a narrow one by half of its width.
    # Each edge is also uncertain by a few samples.
    return Pulses(rate_hz, duty, duty * (2 * (1 - share) + _EDGE_SAMPLES / samples))


def max_duty(trace: Trace, fps: float) -> float:
    """The widest pulses that could give the spray its rhythm; 1 if it has none. 50 drops will do."""
    if not trace.amount.any():
        return 1
    amplitude = _periodogram(trace, fps, _FFT_BINS // 4)[1].max()
    if amplitude**2 * trace.droplets < _MIN_POWER:
        return 1
    # Square pulses have the amplitude sinc(duty), and blur only lowers it.
    return float(np.interp(amplitude, np.sinc(_DUTIES), _DUTIES))


def _periodogram(trace: Trace, fps: float, bins: int) -> tuple[Array, Array]:
    """Rates, and the amplitude at each that a valve could have. Instant pulses give 1."""
    rates_hz, amount = np.fft.rfftfreq(bins, _BIN_S), trace.amount
    binned = np.bincount(((trace.t_s - trace.t_s[0]) / _BIN_S).round().astype(int), amount - amount.mean())
    is_possible = (rates_hz >= _MIN_RATE_HZ) & (rates_hz <= min(_MAX_RATE_HZ, fps / 2))
    return rates_hz, is_possible * np.abs(np.fft.rfft(binned, bins)) / amount.sum()


def _contrast(time_share: Array, amount_share: Array) -> Array:
    """How far a part of the time exceeds its share of the amount, in standard deviations of one sample."""
    return (amount_share - time_share) / np.sqrt(np.maximum(time_share * (1 - time_share), 1e-9))


def _nearest_peak(scores: Array, expected_delay_s: float) -> int:
    """Regular pulses fit as well a whole period later, so of peaks about as high this takes the nearest."""
    high = np.flatnonzero(scores >= min(0.9 * scores.max(), scores.max()))
    peaks = [run[scores[run].argmax()] for run in np.split(high, np.flatnonzero(np.diff(high) > 1) + 1)]
    return int(min(peaks, key=lambda peak: abs(_DELAYS_S[peak] - expected_delay_s)))


def _brightest_arc(shares: Array) -> tuple[int, float, float]:
    """The best split of a cycle into on and off: where on starts, and its shares of time and amount."""
    count = len(shares)
    running = np.append(0, np.tile(shares, 2).cumsum())
    starts, widths = np.arange(count)[:, None], np.arange(1, count)
    held = running[starts + widths] - running[starts]
    start, width = np.unravel_index(_contrast(widths / count, held).argmax(), held.shape)
    return int(start), float(widths[width] / count), float(held[start, width])
