import pytest

from edge.valves import ClockOffset, Valves

MS = 1_000_000
# The daemon's clock, less the controller's.
OFFSET = 1_800_000_000 * 10**9


def plan(*windows, seq=0, expires=250, **changes):
    return {
        "pipeline": "row",
        "origin": "live",
        "run_id": "first",
        "seq": seq,
        "t_expires_ns": OFFSET + expires * MS,
        "nozzle": [nozzle for nozzle, _, _ in windows],
        "t_open_ns": [OFFSET + start * MS for _, start, _ in windows],
        "t_close_ns": [OFFSET + end * MS for _, _, end in windows],
    } | changes


@pytest.fixture
def valves():
    valves = Valves("row")
    valves.clock = ClockOffset("first", OFFSET, 0, 0)
    return valves


def open_ms(valves, nozzle=0):
    return [ms for ms in range(1000) if nozzle in valves.open_at(ms * MS + MS // 2)]


def test_a_window_ends_with_its_plan(valves):
    valves.accept(plan((0, 100, 900), (1, 10, 20)), 0)
    assert (open_ms(valves), open_ms(valves, 1)) == (list(range(100, 250)), list(range(10, 20)))


def test_a_later_plan_replaces_an_earlier_one_and_never_the_reverse(valves):
    valves.accept(plan((0, 100, 200)), 0)
    valves.accept(plan((1, 10, 20), seq=2), 0)
    valves.accept(plan((0, 100, 200), seq=1), 0)
    valves.accept(plan(seq=3, pipeline="other"), 0)
    assert not open_ms(valves) and open_ms(valves, 1)


@pytest.mark.parametrize("change", [{"origin": "replay"}, {"origin": "simulated"}, {"run_id": "second"}])
def test_another_origin_or_an_unmeasured_clock_closes_everything(valves, change):
    valves.accept(plan((0, 100, 200)), 0)
    valves.accept(plan((0, 100, 200), seq=1, **change), 0)
    assert not open_ms(valves)


def test_doubt_about_the_clock_shortens_a_window_and_then_closes_it(valves):
    valves.accept(plan((0, 100, 200)), 0)
    for clock, expected in [
        (ClockOffset("first", OFFSET, 10 * MS, 0), range(110, 190)),
        (ClockOffset("first", OFFSET, 0, -5000 * MS), range(101, 199)),
        (ClockOffset("first", OFFSET, 0, -11000 * MS), []),
        (None, []),
    ]:
        valves.clock = clock
        assert open_ms(valves) == list(expected)


def test_plans_that_a_stalled_link_delivers_at_last_are_counted_once_and_not_fired(valves):
    for seq in range(3):
        valves.accept(plan((0, 100 + seq, 200), seq=seq), 500 * MS)
        assert not valves.open_at(500 * MS)
    assert valves.late == 1
