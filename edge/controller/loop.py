"""The controller's loop. Every valve is closed unless all is well and it is wanted open."""

import logging
import math
import signal
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from functools import partial
from importlib.util import find_spec

from edge.client import Client
from edge.controller import MAX_SILENCE_S
from edge.controller.config import ControllerConfig
from edge.controller.guard import guarded
from edge.controller.receiver import MIN_SPEED_M_S, Receiver
from edge.controller.relays import Relays
from edge.controller.reporter import Reporter, valve_fields
from edge.controller.set_point import SetPoint
from edge.errors import InputError
from edge.messages import Fields
from edge.valves import Valves

log = logging.getLogger("edge")

# 3 mm at 3 m/s.
_TICK_S = 0.001
_REPORT_PERIOD_S = 0.25

# Takes the nozzles whose relays are to be on, and the time.
_Drive = Callable[[set[int], float], None]


def run_controller(config: ControllerConfig) -> None:
    """Runs until a signal comes or the duration is over. However it ends, the valves close first."""
    needed = {"gpiod": config.relays, "serial": config.receiver and config.receiver.serial}
    if missing := [name for name, is_needed in needed.items() if is_needed and not find_spec(name)]:
        raise InputError(f"the {missing[0]} module is missing: run pip install '.[controller]'")
    signals: list[int] = []
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGQUIT):
        signal.signal(number, lambda number, _: signals.append(number))
    end_s = time.monotonic() + (config.duration or math.inf)
    with ExitStack() as stack:
        relays, drive = None, None
        if config.relays:
            relays = Relays(config.relays)
            stack.callback(relays.release)
            drive = partial(relays.drive, beat=stack.enter_context(guarded(relays, config)))
        topics = ["status", "targets", "histogram"]
        client = stack.enter_context(Client(config.publish, topics, max_age_s=0, **config.keys))
        controller = stack.enter_context(closing(Controller(config, drive)))
        if relays:
            stack.callback(relays.switch_off)
        while not signals and time.monotonic() < end_s:
            # Never wait for a message: on Python 3.10, setting the wall clock back would lengthen the wait.
            if message := client.receive(0):
                controller.take(*message, time.monotonic_ns())
            controller.tick(time.monotonic_ns())
            if not message:
                time.sleep(_TICK_S)


class Controller:
    def __init__(self, config: ControllerConfig, drive: _Drive | None) -> None:
        """With nothing to drive, it prints each switch."""
        self._config, self._drive = config, drive
        self._origins = ("live", *config.obey)
        self._valves = Valves(config.targets or "", self._origins)
        self._set_point = SetPoint(config)
        self._reporter = Reporter(config)
        self._receiver = Receiver(config.receiver, self._reporter.send) if config.receiver else None
        self._nozzles = len(config.relays.lines) if config.relays else int(config.broadcast)
        self._planned_nozzles = self._nozzles
        # The latest of each pipeline, with the time at which it came.
        self._statuses: dict[str, tuple[float, Fields]] = {}
        # When each open valve was opened, and when any was last open.
        self._opened_s: dict[int, float] = {}
        self._sprayed_s = -math.inf
        self._reported: Fields = {}
        self._reported_s = -math.inf
        self._fault: str | None = None

    def take(self, topic: str, fields: Fields, now_ns: int) -> None:
        config, pipeline, now_s = self._config, fields["pipeline"], now_ns / 1e9
        if topic == "status":
            self._statuses[pipeline] = (now_s, fields)
        elif topic == "targets" and pipeline == config.targets:
            self._valves.accept(fields, now_ns)
            self._planned_nozzles = fields["nozzles"]
            self._nozzles = self._nozzles if config.relays else self._planned_nozzles
        # Drops that were seen with every valve closed are not of our making.
        elif (
            topic == "histogram"
            and pipeline in config.droplets[:1]
            and fields["origin"] in self._origins
            and now_s - self._sprayed_s < fields["window_s"]
        ):
            self._set_point.correct(fields, now_s)

    def tick(self, now_ns: int) -> None:
        now_s = now_ns / 1e9
        self._valves.clock = self._reporter.clock
        if fault := self._find_fault(now_s):
            opened = set()
        else:
            opened = set(range(self._nozzles)) if self._config.broadcast else self._valves.open_at(now_ns)
        self._switch(opened, now_s)
        self._set_point.ramp(now_s)
        self._report(opened, now_s)
        if fault != self._fault:
            self._fault = fault
            log.warning("%s", f"valves closed: {fault}" if fault else "ready")

    def close(self) -> None:
        try:
            if not self._drive:
                self._switch(set(), time.monotonic())
        finally:
            self._reporter.finish(**valve_fields(self._config, set(), self._nozzles))
        if self._valves.late:
            log.warning("%d targets came too late", self._valves.late)

    def _find_fault(self, now_s: float) -> str | None:
        config = self._config
        if now_s - self._reporter.accepted_s > MAX_SILENCE_S:
            return self._reporter.error
        for name in config.pipelines:
            heard_s, status = self._statuses.get(name, (-math.inf, {}))
            if now_s - heard_s > MAX_SILENCE_S:
                return f"{config.publish}: no word from pipeline {name}"
            if status["task"] != (task := "plants" if name == config.targets else "droplets"):
                return f"the task of pipeline {name} is {status['task']}, not {task}"
            if status["origin"] not in self._origins:
                return f"pipeline {name} is of origin {status['origin']}, which is not obeyed"
            if status["state"] != "running":
                return f"the state of pipeline {name} is {status['state']}"
        if self._planned_nozzles != self._nozzles:
            return f"the plan is for {self._planned_nozzles} nozzles, but relays.lines has {self._nozzles}"
        if not self._receiver:
            return None
        # A plan allows for stops by itself.
        is_stopped = config.broadcast and self._receiver.speed_m_s < MIN_SPEED_M_S
        return self._receiver.fault(now_s) or ("the machine is not moving forward" if is_stopped else None)

    def _switch(self, opened: set[int], now_s: float) -> None:
        before, pwm, duty = self._opened_s, self._config.pwm, self._set_point.duty
        self._opened_s = {nozzle: before.get(nozzle, now_s) for nozzle in opened}
        self._sprayed_s = now_s if opened else self._sprayed_s
        if not self._drive:
            for nozzle in sorted(opened ^ before.keys()):
                print(f"{now_s:.4f} nozzle {nozzle} {'open' if nozzle in opened else 'closed'}", flush=True)
        elif pwm and duty:
            # Pulses start at the opening, so that a short burst never falls between two.
            self._drive(
                {each for each in opened if (now_s - self._opened_s[each]) * pwm.hz % 1 < duty}, now_s
            )
        else:
            self._drive(opened, now_s)

    def _report(self, opened: set[int], now_s: float) -> None:
        config, set_point = self._config, self._set_point
        fields = valve_fields(config, opened, self._nozzles)
        fields |= {"pressure_bar": set_point.pressure_bar, "duty": set_point.duty}
        if fields != self._reported or now_s - self._reported_s > _REPORT_PERIOD_S:
            self._reported, self._reported_s = fields, now_s
            self._reporter.send(**fields, pwm_hz=config.pwm and config.pwm.hz)
