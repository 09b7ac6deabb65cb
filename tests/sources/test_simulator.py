import time
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

from edge.service.worker.frame_reader import FrameReader
from edge.sources.scenes import Scene, Spray, demo_scene
from edge.sources.simulator import SimulatedRecording
from edge.sources.simulator.live import LiveSimulator
from edge.sources.simulator.nozzle import Nozzle
from edge.sources.simulator.trajectories import Trajectories
from edge.tasks.base import PRIME_FRAMES

SCENE = Scene(seed=3, width=320, height=240, spray=Spray(drops_in_view=10))


def test_a_seed_gives_the_same_frames_every_time():
    first, again, other = (
        np.array(list(SimulatedRecording(replace(SCENE, seed=seed), 5).frames())) for seed in (3, 3, 4)
    )
    np.testing.assert_array_equal(first, again)
    assert (first != other).any()


def test_the_spray_has_the_density_and_the_dv50_asked_for():
    scene = replace(SCENE, spray=Spray(dv50_um=300, smallest_um=60, drops_in_view=200))
    frames = Trajectories(scene, np.random.default_rng(0)).frames()
    drops = np.concatenate([next(frames) for _ in range(3000)])
    drops = drops[(np.abs(drops["x"] - 160) < 160) & (np.abs(drops["y"] - 120) < 120)]
    assert len(drops) / 3000 == pytest.approx(200, rel=0.05)
    diameter_um = np.sort(drops["diameter"][np.unique(drops["drop"], return_index=True)[1]]) * scene.um_per_px
    volume = (diameter_um.astype(float) ** 3).cumsum()
    assert diameter_um[volume.searchsorted(volume[-1] / 2)] == pytest.approx(300, rel=0.02)


def spray(seconds, *commands):
    """The time and the diameter of each drop as it enters the view. A command is (t_s, name, value)."""
    scene = replace(demo_scene(), fps=500, spray=Spray(drops_in_view=40))
    nozzle, trajectories = Nozzle(scene), Trajectories(scene, np.random.default_rng(0))
    for t_s, name, value in commands:
        nozzle.control(name, value, t_s * 1e9)
    full_spray, crossings = trajectories.frames(), []
    for t_s in np.arange(0, seconds, 1 / scene.fps):
        trajectories.speed_ratio, trajectories.size_ratio = nozzle.ratios(t_s)
        drops = next(full_spray)
        drops = drops[nozzle.lets_out(drops, t_s)]
        drops = drops[(drops["y"] >= 0) & (drops["y"] < np.minimum(drops["vy"], scene.height))]
        crossings += [(t_s, diameter) for diameter in drops["diameter"]]
    return np.reshape(crossings, (-1, 2)).T


def test_a_burst_reaches_the_view_after_the_lag_and_the_flight():
    t_s, _ = spray(0.6, (-1, "valve_open", False), (0.2, "valve_open", True), (0.3, "valve_open", False))
    assert 0.218 < t_s.min() < 0.23 and 0.33 < t_s.max() < 0.37


@pytest.mark.parametrize(
    ("commands", "flow", "size"),
    [
        ({"duty": 0.3}, 0.28, 0.3**-0.1),
        ({"pressure_bar": 6}, 2**0.5, 2 ** (-1 / 3)),
        ({"pressure_bar": 1.5}, 0.5**0.5, 2 ** (1 / 3)),
        ({"valve_open": False, "simulated_fault": "leaking"}, 0.15, 1),
    ],
)
def test_flow_and_size_answer_to_commands(commands, flow, size):
    (_, rated), (_, drops) = spray(2), spray(2, *((-1, *each) for each in commands.items()))
    assert np.sum(drops**3) / np.sum(rated**3) == pytest.approx(flow, rel=0.25)
    assert drops.mean() / rated.mean() == pytest.approx(size, rel=0.05)


def test_the_live_simulator_keeps_its_time_when_frames_are_skipped():
    simulator, start_ns = LiveSimulator(SCENE, PRIME_FRAMES), time.monotonic_ns() - 1000 * 10**9
    simulator.control("valve_open", False, start_ns + 100 * 10**9)
    simulator.control("valve_open", True, start_ns + 101 * 10**9)
    with closing(FrameReader(simulator, loop=False, step=1, may_hold=True)) as reader:
        simulator.start(start_ns)
        motion = []
        for t_s in (99.9, 100.5, 101.1):
            reader.skip_to(round(t_s * SCENE.fps))
            motion.append(np.count_nonzero(np.ptp(reader.take(20), axis=0) > 60))
    assert motion[0] > 0 == motion[1] < motion[2]
