import json
import shutil
import subprocess
from contextlib import closing

import pytest
from edge.bench.boom import NmeaReceiver, nmea_sentence
from edge.bench.live import free_port
from hypothesis import given, settings
from hypothesis import strategies as st

from edge.controller.sentences import parse_gpsd, parse_nmea

from ..waiting import wait_for

RMC = "GPRMC,123519,A,4807.038,N,01131.000,E,022.4,084.4,230394,003.1,W"
PLACE = {"latitude_deg": 48.1173, "longitude_deg": 11.516667}
MOTION = {"speed_m_s": 11.523556, "course_deg": 84.4}


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (RMC, PLACE | MOTION),
        (RMC + ",D,V", PLACE | MOTION),
        ("GNRMC,123519.20,A,4807.038,N,01131.000,E,0.0,,230394,,,A", PLACE | {"speed_m_s": 0}),
        ("GNGGA,1,3330.0,S,00030.0,W,4,08,0.9,5,M,4,M,,", {"latitude_deg": -33.5, "longitude_deg": -0.5}),
        ("GPVTG,084.4,T,034.4,M,022.4,N,041.5,K,A", MOTION),
        ("HEHDT,274.07,T", {"heading_deg": 274.07}),
        (RMC.replace(",A,", ",V,"), {}),
        (RMC + ",N", {}),
        (RMC + ",S", {}),
        (RMC.replace("GPRMC", "PGRMC"), {}),
        (RMC.replace("4807", "9807"), {}),
        (RMC.replace("4807", "4877"), {}),
        (RMC.replace("022.4", "nan"), {}),
        ("GPGGA,123519,4807.038,N,01131.000,E,0,00,,,M,,M,,", {}),
        ("GPVTG,084.4,T,,M,022.4,N,041.5,K,N", {}),
        ("GPHDT,,T", {}),
    ],
)
def test_sentences(body, expected):
    # A receiver may put binary messages between its sentences.
    assert parse_nmea(b"\xb5b$\0" + nmea_sentence(body)) == pytest.approx(expected)


def test_no_single_damaged_byte_changes_a_reading():
    line = nmea_sentence(RMC)
    for at in range(len(line)):
        for bit in range(8):
            damaged = line[:at] + bytes([line[at] ^ 1 << bit]) + line[at + 1 :]
            assert parse_nmea(damaged) in ({}, parse_nmea(line))


@settings(derandomize=True, max_examples=200, deadline=None)
@given(
    st.sampled_from(["RMC", "GGA", "VTG", "HDT"]),
    st.lists(st.sampled_from(["", "A", "N", "E", "1", "-5", "4807.0", "1e999", "nan", "é"]), max_size=13),
    st.dictionaries(st.sampled_from(["lat", "lon", "speed", "mode"]), st.none() | st.floats() | st.text()),
)
def test_whatever_is_read_is_a_whole_position_in_range(kind, fields, values):
    report = json.dumps({"class": "TPV", "mode": 3} | values).encode()
    for reading in (parse_nmea(nmea_sentence(f"GP{kind},{','.join(fields)}")), parse_gpsd(report)):
        assert ("latitude_deg" in reading) == ("longitude_deg" in reading)
        assert all(abs(value) <= 360 for value in reading.values())


def check_reports(daemon, receiver, controller):
    wait_for(
        lambda: daemon.latest("speed_m_s") == pytest.approx(2, abs=0.01) and daemon.latest("latitude_deg")
    )
    assert 52 < daemon.latest("latitude_deg") <= receiver.latitude_deg + 1e-8
    assert (daemon.latest("longitude_deg"), daemon.latest("heading_deg")) == (-1.5, 0)
    receiver.heading_deg = 185.0
    wait_for(lambda: daemon.latest("speed_m_s") < 0 and daemon.latest("heading_deg") == 185)
    start, receiver.has_fix = len(controller.printed()), False
    wait_for(lambda: "no position" in controller.printed()[start:])
    daemon.reports.clear()
    wait_for(lambda: len(daemon.reports) > 8)
    assert daemon.latest("latitude_deg") is daemon.latest("speed_m_s") is None


def test_a_serial_receiver_is_awaited_and_found_again(daemon, launch, tmp_path):
    pytest.importorskip("serial")
    controller = launch('targets = "row"\n[receiver]\nserial = "ttyGPS"\nbaud = 115200')
    wait_for(lambda: "ttyGPS: No such file" in controller.printed())
    with closing(NmeaReceiver(tmp_path / "ttyGPS", 1.0)):
        wait_for(lambda: daemon.latest("speed_m_s"))
    with closing(NmeaReceiver(tmp_path / "ttyGPS", 2.0)) as receiver:
        check_reports(daemon, receiver, controller)


@pytest.mark.skipif(not shutil.which("gpsd"), reason="gpsd is not installed")
def test_a_real_gpsd(daemon, receiver, launch):
    port = free_port()
    controller = launch(f'targets = "row"\n[receiver]\ngpsd = "127.0.0.1:{port}"')
    wait_for(lambda: "Connection refused" in controller.printed())
    # Read-only and passive, in the foreground, on loopback alone.
    with subprocess.Popen(["gpsd", "-bpnN", "-S", str(port), receiver.path.resolve()]) as gpsd:
        try:
            check_reports(daemon, receiver, controller)
        finally:
            gpsd.terminate()
