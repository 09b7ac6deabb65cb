"""The dashboard and the alerts, against a real Prometheus that scrapes the real daemon."""

import contextlib
import json
import re
import shutil
import subprocess
from functools import partial
from itertools import combinations
from pathlib import Path
from urllib.error import HTTPError, URLError
from urllib.parse import urlencode
from urllib.request import ProxyHandler, build_opener

import pytest
from edge.bench.live import free_port
from prometheus_client import CollectorRegistry, start_http_server

from edge.core.size_classes import SIZE_CLASSES
from edge.service.supervisor.sensors import SensorCollector

from .. import orin_sysfs
from ..service.conftest import start  # noqa: F401
from ..service.test_control import pulsing
from ..waiting import wait_for

SYSTEMD = Path(__file__).parents[2] / "systemd"
CASES = Path(__file__).with_name("alert_cases.yml")
ALERTS = (SYSTEMD / "alerts.yml").read_text(encoding="utf-8")
DASHBOARD = json.loads((SYSTEMD / "dashboard.json").read_text(encoding="utf-8"))
PANELS = {panel["title"]: panel for panel in DASHBOARD["panels"] if panel["type"] != "row"}

needs_prometheus = pytest.mark.skipif(
    not (shutil.which("prometheus") and shutil.which("promtool")), reason="Prometheus is not on the PATH"
)


class Prometheus:
    def __init__(self):
        self.address = f"127.0.0.1:{free_port()}"

    def ask(self, path, **parameters):
        """None while it is starting."""
        url = f"http://{self.address}/api/v1/{path}?{urlencode(parameters)}"
        try:
            with build_opener(ProxyHandler({})).open(url, timeout=30) as response:
                return json.load(response)["data"]
        except HTTPError as error:
            with error:
                assert error.code == 503, (parameters, error.read())
        except URLError:
            pass

    def series(self, query, **chosen):
        """With the dashboard's variables filled in; by default for a whole fleet."""
        values = {"instance": ".+", "pipeline": ".+", "spectrum": "flux", "__rate_interval": "1m"} | chosen
        answer = self.ask("query", query=re.sub(r"\$(\w+)", lambda name: values[name[1]], query))
        return [each for each in (answer["result"] if answer else []) if each["value"][1] != "NaN"]


@pytest.fixture
def watched(start, tmp_path):  # noqa: F811
    """The daemon, and a Prometheus with the shipped config."""
    pytest.importorskip("gi", reason="only a camera has reopens to count, and this one needs PyGObject")
    config = tmp_path / "edge.toml"
    config.write_text(
        '[log]\nfolder = "log"\n[pipelines.left]\nsource = "simulator"\nalarms.baseline_dv50_um = 900\n'
        '[pipelines.right]\nsource = "simulator"\nfps = 150\n'
        '[pipelines.camera]\nsource = "videotestsrc is-live=true pattern=ball"\nfps = 30\n'
    )
    control = f"tcp://127.0.0.1:{free_port()}"
    daemon, prometheus = start(config, "--control", control), Prometheus()
    # This machine need not have a Jetson's sensors, so a second target reads made-up ones.
    registry = CollectorRegistry()
    registry.register(SensorCollector(orin_sysfs.make(tmp_path / "sys")))
    board, _ = start_http_server(0, "127.0.0.1", registry)
    targets = f'{daemon.http}", "127.0.0.1:{board.server_port}'
    text = (SYSTEMD / "prometheus.yml").read_text().replace("127.0.0.1:9108", targets).replace("5s", "1s")
    (tmp_path / "prometheus.yml").write_text(text)
    shutil.copy(SYSTEMD / "alerts.yml", tmp_path)
    command = ["prometheus", "--config.file=prometheus.yml", "--storage.tsdb.path=data", "--log.level=warn"]
    with contextlib.ExitStack() as stack:
        stack.enter_context(pulsing(control, "right", duty=1, pressure_bar=3))
        stack.callback(board.server_close)
        stack.callback(board.shutdown)
        command.append(f"--web.listen-address={prometheus.address}")
        stack.callback(stack.enter_context(subprocess.Popen(command, cwd=tmp_path)).kill)
        yield daemon, prometheus


@needs_prometheus
def test_every_panel_has_data_and_an_alarm_becomes_an_alert(watched):
    daemon, prometheus = watched
    daemon.until("alarm", lambda alarm: alarm["alarm"] == "dv50_drift")
    for panel in PANELS.values():
        one_device = {"instance": daemon.http, "pipeline": "left", "spectrum": "spatial"}
        for target in panel["targets"]:
            elsewhere = re.search("temperature|power|gpu|camera|pressure|pulse|valve", target["expr"])
            for chosen in ({}, {} if elsewhere else one_device):
                found = wait_for(partial(prometheus.series, target["expr"], **chosen))
                named = set(re.findall(r"{{(\w+)}}", target["legendFormat"]))
                assert all(named <= set(each["metric"]) for each in found), panel["title"]
                assert not chosen or {each["metric"].get("pipeline", "left") for each in found} == {"left"}

    heat_map = prometheus.series(PANELS["Volume by size, µm"]["targets"][0]["expr"])
    assert sum(float(each["value"][1]) for each in heat_map) == pytest.approx(1, abs=0.01)
    # Grafana sorts the rows by size only if every name is a number.
    assert all(float(each["metric"]["diameter_um"]) > 0 for each in heat_map)

    for variable in DASHBOARD["templating"]["list"]:
        if variable["type"] == "query":
            selector, label = re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]).groups()
            assert len({each["metric"][label] for each in prometheus.series(selector)}) >= 2

    wait_for(lambda: prometheus.series('ALERTS{alertname="EdgeSprayAlarm", alarm="dv50_drift"}'))
    groups = wait_for(lambda: prometheus.ask("rules"))["groups"]
    assert not [rule for group in groups for rule in group["rules"] if rule["health"] == "err"]
    # This one is there only with a fault.
    names = set(re.findall(r"edge_\w+", ALERTS)) - {"edge_spectrum_invalid_reason"}
    assert names <= set(prometheus.ask("label/__name__/values"))


@needs_prometheus
def test_every_alert_has_cases_that_pass():
    assert set(re.findall(r"alertname: (\w+)", CASES.read_text(encoding="utf-8"))) == set(
        re.findall(r"- alert: (\w+)", ALERTS)
    )
    result = subprocess.run(["promtool", "test", "rules", CASES], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


def test_panels_fit_the_grid_without_overlap():
    panels = DASHBOARD["panels"]
    assert len({panel["id"] for panel in panels}) == len(panels)
    boxes = [panel["gridPos"] for panel in panels]
    assert all(box["x"] + box["w"] <= 24 for box in boxes)
    for a, b in combinations(boxes, 2):
        assert any(a[at] + a[size] <= b[at] or b[at] + b[size] <= a[at] for at, size in ("xw", "yh"))


def test_class_numbers_have_their_own_names():
    (mapping,) = PANELS["Size class"]["fieldConfig"]["defaults"]["mappings"]
    assert {int(key): each["text"] for key, each in mapping["options"].items()} == dict(
        enumerate(SIZE_CLASSES)
    )
