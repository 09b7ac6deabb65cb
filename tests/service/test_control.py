"""The control socket of the installed daemon."""

import math
import signal

import numpy as np
import pytest
from edge.bench.live import free_port

from edge.client import Control
from edge.errors import InputError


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
    daemon.finish(signal.SIGTERM)
