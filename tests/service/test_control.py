"""The control socket of the installed daemon."""

import math
import signal
import threading
import time
from contextlib import contextmanager

import numpy as np
import pytest
from edge.bench.live import free_port

from edge.client import Control
from edge.errors import InputError


@contextmanager
def pulsing(endpoint, pipeline, **fields):
    """Reports these, and meanwhile switches the valve at 5 Hz."""
    done = threading.Event()

    def pulse():
        with Control(endpoint, timeout_s=60) as control:
            while not done.wait(-time.monotonic() % 0.1):
                control.report(pipeline, valve_open=round(time.monotonic() * 10) % 2, **fields)

    thread = threading.Thread(target=pulse)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def test_the_simulated_nozzle_is_measured_blocks_and_leaks(start):
    endpoint = f"tcp://127.0.0.1:{free_port()}"
    daemon = start("--fps", 200, "--control", endpoint)
    with pulsing(endpoint, "main", pressure_bar=4), Control(endpoint, timeout_s=60) as control:
        histogram = daemon.until("histogram", lambda h: h["pulses"] and None not in h["pulses"].values())
        pulses = histogram["pulses"]
        assert histogram["pressure_bar"] == 4 and pulses["rate_hz"] == pytest.approx(5, rel=0.05)
        assert pulses["duty"] == pytest.approx(pulses["commanded_duty"], abs=0.15)
        # Regular edges give the delay only to within a whole period.
        assert pulses["delay_s"] % 0.2 == pytest.approx(0.025, abs=0.015)
        control.report(simulated_fault="blocked")
        assert daemon.until("alarm")["alarm"] == "flow_lost"
    with Control(endpoint, timeout_s=60) as control:
        control.report(valve_open=False, simulated_fault="stuck_open")
    leak = daemon.until("alarm")
    assert (leak["alarm"], leak["active"], leak["update"]) == ("leak", True, False)
    # Its text follows the flow, which is still rising when it is raised.
    status = daemon.until("status", lambda status: status["alarm_texts"][1] != leak["text"])
    assert status["alarms"] == ["flow_lost", "leak"]
    assert daemon.metric("edge_alarm_active", alarm="leak") == [1] and daemon.metric("edge_pressure_bar") == [
        4
    ]
    daemon.finish(signal.SIGTERM)


def test_a_request_takes_any_mix_of_keys_or_is_refused_whole(start, film, tmp_path):
    np.save(tmp_path / "spray.npy", film(40)[:, :64, :64])
    config = tmp_path / "edge.toml"
    config.write_text("[pipelines.left]\nsource = 'spray.npy'\nfps = 20\nloop = true\nnozzle = 1\n")
    endpoint = f"tcp://127.0.0.1:{free_port()}"
    daemon = start(config, "--control", endpoint)
    with Control(endpoint, timeout_s=60) as control:
        position = {"latitude_deg": -33.9, "longitude_deg": 151.2, "heading_deg": 90, "speed_m_s": 2}
        control.report(valves=np.array([0, 1, 0]), duty=np.float32(0.5), pressure_bar=3, **position)
        for bad in (
            {"duty": 50},
            {"duty": math.nan},
            {"pressure_bar": -1},
            {"pressure_bar": math.inf},
            {"pwm_hz": 0},
            {"valves": []},
            {"latitude_deg": 10},
            {"latitude_deg": 91, "longitude_deg": 0},
            {"heading_deg": 361},
        ):
            with pytest.raises(InputError, match=next(iter(bad))):
                control.report(valve_open=False, **bad)
        daemon.status("left", state="running", valve_open=True, duty=0.5, pressure_bar=3)
        control.report("left", valves=[True, False])
        daemon.status("left", valve_open=False, valves=[True, False], duty=0.5)
        control.report(valves=[True], valve_open=True, duty=0)
    assert "none for nozzle 1" in daemon.status("left", duty=0)["notices"][-1]
    daemon.finish(signal.SIGTERM)
