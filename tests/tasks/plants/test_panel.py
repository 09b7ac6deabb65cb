import time

from edge.config import load_config
from edge.messages import Message
from edge.tasks.monitor import PipelineState
from edge.tasks.plants.monitor import PlantMonitor
from edge.tasks.plants.reasons import CLOSED_REASONS

from .test_settings import EXAMPLE


def test_the_live_page_has_the_nozzles_that_are_open_now_or_why_none_is(tmp_path):
    (tmp_path / "edge.toml").write_text(EXAMPLE, encoding="utf-8")
    monitor = PlantMonitor(load_config(tmp_path / "edge.toml").pipelines["row"])
    running, now_ns, minute_ns = PipelineState(True, 30), time.monotonic_ns(), 60 * 10**9
    assert monitor.panel(running)["reasons"] == [CLOSED_REASONS["no_plan"]]

    plan = {"late": 0, "passed_m": 0, "unseen_m": 0, "seen_pct": 90, "speed_m_s": 1.5, "closed": None}
    plan |= {"nozzle": [1, 3], "t_open_ns": [now_ns, now_ns + minute_ns], "t_expires_ns": now_ns + minute_ns}
    monitor.receive(Message("targets", now_ns, plan | {"t_close_ns": [now_ns + 2 * minute_ns] * 2}), 10**18)
    panel = monitor.panel(running)
    assert panel["planned_open"] == [False, True, False, False] and panel["is_good"]
