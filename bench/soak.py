"""A soak test: the installed daemon and controller for a long time, with faults and an audit of frames."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import threading
import time
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from itertools import cycle
from pathlib import Path
from typing import Any
from urllib.request import ProxyHandler, build_opener

import zmq

from edge.errors import EdgeError
from edge.sources.scenes import bench_scene
from edge.sources.simulator import SimulatedRecording

from .clips import clip_file
from .command import command_line, exit_error
from .frame_audit import FrameAuditor, read_head
from .live import free_port
from .options import Options
from .resource_usage import ResourceUsage
from .soak_boom import SoakBoom
from .tcp_camera import Fault, TcpCamera

INJECTED = {
    "camera_unplugged": "the camera's TCP feed is closed, and refuses connections, for 5 s",
    "camera_frozen": "the feed repeats one frame for 5 s",
    "camera_silent": "the feed stays connected and sends nothing for 5 s",
    "subscribers_stalled": "two more subscribers to everything stop reading for 15 s",
    "spray_killed": "SIGKILL to the process of the 2000 fps pipeline",
    "camera_killed": "SIGKILL to the process of the camera's pipeline",
}
_PIPELINES = {
    "spray": "a simulated {}x{} clip, looped at 2000 fps",
    "camera": "a simulated 320x240 spray at 30 fps, read as a camera through GStreamer from loopback TCP",
    "row": "a drawn field, looped at 5 fps, whose plans the controller obeys",
}
_FPS = {"spray": 2000, "camera": 30, "row": SoakBoom.FPS}
_TIMEOUT_S = 60.0
_SAMPLE_PERIOD_S = 2.0
# Upper estimates of how long a kill and another fault take, so that none overruns the end.
_KILL_S, _FAULT_S = 5.0, 20.0
# Resource growth is measured between two fault-free periods this long.
_CALM_S = 12.0


def run(options: Options) -> dict[str, Any]:
    clip, um_per_px = clip_file(options, *options.frame_size)
    os.sync()
    with contextlib.ExitStack() as stack:
        soak = _Soak(options, stack, clip, um_per_px)
        print(f"soak: the figures so far are kept in {soak.progress_file}", file=sys.stderr)
        try:
            soak.follow_schedule()
            soak.finish()
        except (Exception, KeyboardInterrupt) as error:
            # Keep the figures of a long run, rather than end in a traceback.
            soak.error = f"{type(error).__name__}: {error}"
        return soak.save_figures()


class _Soak:
    def __init__(self, options: Options, stack: contextlib.ExitStack, clip: Path, um_per_px: float) -> None:
        self.error: str | None = None
        self.progress_file = options.workdir / "soak.json"
        self._options, self._log = options, options.workdir / "soak.log"
        self._endpoint, self._http = f"tcp://127.0.0.1:{free_port()}", f"127.0.0.1:{free_port()}"
        frames = list(SimulatedRecording(bench_scene(320, 240, seed=30), 61).frames())
        self._camera = stack.enter_context(contextlib.closing(TcpCamera(frames, _FPS["camera"])))
        self._context = stack.enter_context(zmq.Context())
        self._auditor = FrameAuditor(stack.enter_context(self._context.socket(zmq.SUB)), self._endpoint)
        self._audits = self._auditor.pipelines
        self._boom = SoakBoom(options.workdir, stack, self._endpoint)
        config = options.workdir / "soak.toml"
        config.write_text(
            f'publish = "{self._endpoint}"\nhttp = "{self._http}"\ncontrol = "{self._boom.control}"\n'
            f'[log]\nfolder = "soak-log"\n{self._boom.pipeline}'
            f"[pipelines.spray]\nsource = {json.dumps(str(clip.absolute()), ensure_ascii=False)}\n"
            f"loop = true\nfps = {_FPS['spray']}\num_per_px = {um_per_px}\nnozzle = 0\n"
            f'[pipelines.camera]\nsource = "{self._camera.address}"\num_per_px = {um_per_px}\n',
            encoding="utf-8",
        )
        command = command_line("run", config)
        self._daemon = stack.enter_context(
            subprocess.Popen(command, stderr=stack.enter_context(self._log.open("w")))
        )
        stack.callback(self._daemon.kill)
        self._start_s = time.monotonic()
        self._faults: dict[str, list[dict[str, float | None]]] = defaultdict(list)
        # True after each fault has been injected once, until the closing kills.
        self._is_warm = False
        self._usage = ResourceUsage()
        threading.Thread(target=self._monitor, daemon=True).start()

    def follow_schedule(self) -> None:
        """Kills come first and last, since a new process would hide what the old one had leaked."""
        if self._until(lambda: all(self._audits[name].frames for name in _FPS)) is None:
            raise EdgeError("the pipelines did not start")
        quick, seconds = self._options.quick, self._options.seconds
        self._start_s = time.monotonic()
        kills = [(f"{name}_killed", partial(self._kill, name)) for name in ("spray", "camera")] * (
            3 if seconds >= 600 and not quick else 1
        )
        camera_faults: list[Fault] = ["unplugged"] if quick else ["unplugged", "frozen", "silent"]
        others = [(f"camera_{fault}", partial(self._break_camera, fault)) for fault in camera_faults]
        others.append(("subscribers_stalled", partial(self._stall)))
        for fault in (*kills, *others):
            self._inject(*fault)
        self._is_warm = True
        if quick:
            self._until(lambda: len(self._usage.samples) >= 2 and self._boom.figures()["pulses"] > 0)
            return
        end_s = self._start_s + seconds
        self._wait(_CALM_S)
        closing = kills if time.monotonic() + len(kills) * _KILL_S + _CALM_S < end_s else []
        closing_s = end_s - len(closing) * _KILL_S
        for fault in cycle(others):
            if time.monotonic() + _FAULT_S + _CALM_S > closing_s:
                break
            self._inject(*fault)
        self._wait(closing_s - time.monotonic())
        self._is_warm = False
        for fault in closing:
            self._inject(*fault)
        self._wait(end_s - time.monotonic())

    def finish(self) -> None:
        self._is_warm = False
        self._boom.finish()
        self._daemon.terminate()
        deadline_s = time.monotonic() + _TIMEOUT_S
        while self._daemon.poll() is None and time.monotonic() < deadline_s:
            self._auditor.receive()
        while self._daemon.returncode is not None and self._auditor.receive():
            pass
        if self._daemon.returncode != 0:
            raise exit_error("run", self._daemon.returncode, self._log)

    def save_figures(self) -> dict[str, Any]:
        resumed = [each["resumed_after_s"] for runs in self._faults.values() for each in runs]
        figures = {
            "seconds": time.monotonic() - self._start_s,
            "error": self.error,
            "pipelines": {
                name: {"source": _PIPELINES[name].format(*self._options.frame_size)}
                | self._audits[name].figures(fps)
                for name, fps in _FPS.items()
            },
            "controller": self._boom.figures(),
            "log_mb": sum(path.stat().st_size for path in self._options.workdir.glob("soak-log/*")) / 1e6,
            "faults": {
                name: {"injected": INJECTED[name], **_worst(runs)} for name, runs in self._faults.items()
            },
            "never_resumed": resumed.count(None),
            "slowest_resume_s": max(filter(None, resumed), default=None),
            "after_warm_up": self._usage.growth(),
        }
        with contextlib.suppress(OSError):
            self.progress_file.write_text(json.dumps(figures, indent=1), encoding="utf-8")
        return figures

    def _inject(self, name: str, fault: Callable[[], dict[str, float | None]]) -> None:
        self._wait(0.2 if self._options.quick else 2)
        dropped = self._audits["spray"].frames_in_gaps
        result = fault()
        self._faults[name].append(
            result | {"spray_frames_dropped": self._audits["spray"].frames_in_gaps - dropped}
        )
        self.save_figures()

    def _kill(self, name: str) -> dict[str, float | None]:
        audit = self._audits[name]
        previous = audit.status
        self._until(lambda: audit.status is not previous and audit.status["state"] == "running")
        restarts, killed_ns = audit.status["restarts"], time.time_ns()
        os.kill(audit.status["pid"], signal.SIGKILL)
        # Once its death is published, whatever follows comes from its successor.
        self._until(lambda: audit.status["restarts"] > restarts)
        return self._resumption(name, killed_ns, time.time_ns())

    def _break_camera(self, fault: Fault) -> dict[str, float | None]:
        audit, end_s = self._audits["camera"], time.monotonic() + (0 if self._options.quick else 5)
        self._until(lambda: audit.status["state"] == "running")
        self._camera.fault = fault
        noticed_s = self._until(lambda: audit.status["state"] == "waiting")
        self._wait(end_s - time.monotonic())
        self._camera.fault, ended_ns = None, time.time_ns()
        return {"noticed_after_s": noticed_s, **self._resumption("camera", ended_ns, ended_ns)}

    def _resumption(self, name: str, ended_ns: int, captured_after_ns: int) -> dict[str, float | None]:
        audit = self._audits[name]
        came = self._until(lambda: audit.t_capture_ns > captured_after_ns) is not None
        return {"resumed_after_s": (audit.last_received_ns - ended_ns) / 1e9 if came else None}

    def _stall(self) -> dict[str, float | None]:
        """Stalls two subscribers, then times how long one takes to catch up with new frames."""
        with self._context.socket(zmq.SUB) as waking, self._context.socket(zmq.SUB) as vanishing:
            for socket in (waking, vanishing):
                socket.linger, socket.rcvhwm, socket.rcvbuf = 0, 100, 1 << 16
                socket.subscribe(b"")
                socket.connect(self._endpoint)
            self._wait(1 if self._options.quick else 15)
            ended_ns = time.time_ns()

            def is_fresh() -> bool:
                for _ in range(20):
                    if not waking.poll(0):
                        break
                    topic, body = waking.recv_multipart()
                    if topic == b"detections" and read_head(body)["t_capture_ns"] > ended_ns:
                        return True
                return False

            return {"resumed_after_s": self._until(is_fresh)}

    def _until(self, condition: Callable[[], bool], limit_s: float = _TIMEOUT_S) -> float | None:
        """Receives messages until the condition holds. Returns the seconds taken, or None at the limit."""
        start_s = time.monotonic()
        while not condition():
            if time.monotonic() - start_s > limit_s:
                return None
            if not self._auditor.receive() and self._daemon.poll() is not None:
                raise exit_error("run", self._daemon.returncode, self._log)
            self._boom.check_running()
        return time.monotonic() - start_s

    def _wait(self, seconds: float) -> None:
        self._until(lambda: False, seconds)

    def _monitor(self) -> None:
        """Scrapes the metrics, as Prometheus would, and notes what each process holds."""
        opener = build_opener(ProxyHandler({}))
        while self._daemon.returncode is None:
            time.sleep(0.5 if self._options.quick else _SAMPLE_PERIOD_S)
            with contextlib.suppress(OSError, TypeError, ValueError):
                # Only while the camera is open, so that like is compared with like.
                if self._is_warm and all(self._audits[name].status["state"] == "running" for name in _FPS):
                    pids = {name: self._audits[name].status["pid"] for name in _FPS}
                    self._usage.sample({"supervisor": self._daemon.pid, **pids, **self._boom.pids()})
                with opener.open(f"http://{self._http}/metrics", timeout=5) as response:
                    response.read()


def _worst(runs: list[dict[str, float | None]]) -> dict[str, Any]:
    """Each figure at its worst; None if it ever failed to come."""
    columns = {key: [each[key] for each in runs] for key in runs[0]}
    return {"times": len(runs)} | {
        f"most_{key}": None if None in values else max(value or 0 for value in values)
        for key, values in columns.items()
    }
