"""The least that a sprayer controller does: it obeys `targets` messages and reports its valves.

It prints what a real one would switch; `edge controller` drives GPIO relays.
Replace `switch` and `wheel_speed` with your hardware. A process can hang or be killed with a valve open,
so the driver board must close every valve when `switch` has not been called for a few milliseconds.
"""

import argparse
import signal
import sys
import threading
import time

from edge.client import Client, Control
from edge.errors import EdgeError
from edge.valves import Valves

# 3 mm at 3 m/s.
TICK_S = 0.001
REPORT_PERIOD_S = 0.05
CLOCK_PERIOD_S = 0.5


class Boom:
    """The valves as last switched, for the thread that reports them."""

    def __init__(self) -> None:
        self.valves: list[bool] = []
        self.report_due = threading.Event()


def switch(opened: set[int], before: set[int], now_ns: int) -> None:
    """Called at every tick."""
    for nozzle in sorted(opened ^ before):
        print(f"{now_ns / 1e9:.4f} nozzle {nozzle} {'open' if nozzle in opened else 'closed'}", flush=True)


def wheel_speed(options: argparse.Namespace) -> float | None:
    """In m/s, negative in reverse. None while it is unknown."""
    return options.speed


def talk_to_daemon(control: Control, valves: Valves, boom: Boom, options: argparse.Namespace) -> None:
    """On a thread of its own, since no valve may wait for an answer."""
    clock_due_s, told = 0.0, ""
    while boom.report_due.wait():
        boom.report_due.clear()
        try:
            control.report(options.pipeline, valves=boom.valves or None, speed_m_s=wheel_speed(options))
            if time.monotonic() >= clock_due_s:
                valves.clock, clock_due_s = control.clock_offset(), time.monotonic() + CLOCK_PERIOD_S
            told = ""
        except EdgeError as error:
            if str(error) != told:
                print(told := str(error), file=sys.stderr)


def obey(client: Client, valves: Valves, boom: Boom, options: argparse.Namespace) -> None:
    opened: set[int] = set()
    ignored = set()
    nozzles, report_due_s = 0, 0.0
    try:
        while True:
            # Never wait for a message: on Python 3.10, setting the wall clock back would lengthen the wait.
            if message := client.receive(0):
                plan = message.fields
                valves.accept(plan, time.monotonic_ns())
                nozzles = plan["nozzles"] if plan["pipeline"] == options.pipeline else nozzles
                source = plan["pipeline"], plan["origin"]
                if (source[0] != options.pipeline or source[1] not in options.obey) and source not in ignored:
                    ignored.add(source)
                    print("ignoring the plans of pipeline {!r}, origin {}".format(*source), file=sys.stderr)
            now_ns = time.monotonic_ns()
            before, opened = opened, valves.open_at(now_ns)
            switch(opened, before, now_ns)
            if opened != before or now_ns / 1e9 >= report_due_s:
                boom.valves = [nozzle in opened for nozzle in range(nozzles)]
                boom.report_due.set()
                report_due_s = now_ns / 1e9 + REPORT_PERIOD_S
            if not message:
                time.sleep(TICK_S)
    finally:
        switch(set(), opened, time.monotonic_ns())
        # The other thread reports the closing meanwhile.
        boom.valves = [False] * nozzles
        boom.report_due.set()
        time.sleep(REPORT_PERIOD_S)
        print(f"{valves.late} targets came too late", file=sys.stderr)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pipeline", help="the pipeline whose nozzles these are")
    parser.add_argument("--publish", default="tcp://127.0.0.1:5556", metavar="ENDPOINT")
    parser.add_argument("--control", default="tcp://127.0.0.1:5557", metavar="ENDPOINT")
    parser.add_argument("--speed", type=float, metavar="M_S", help="report this speed, as a wheel would")
    parser.add_argument(
        "--obey",
        action="append",
        default=["live"],
        choices=["replay", "simulated"],
        help="obey this origin too; only with water, on a bench",
    )
    parser.add_argument("--server-key", metavar="FILE", help="the daemon's .key file, for CURVE")
    parser.add_argument("--key", metavar="FILE", help="this controller's .key_secret file")
    options = parser.parse_args()
    keys = {"server_key": options.server_key, "key": options.key}
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda *_: sys.exit(0))
    valves, boom = Valves(options.pipeline, options.obey), Boom()
    try:
        with Client(options.publish, ["targets"], max_age_s=0, **keys) as client:
            control = Control(options.control, 0.25, **keys)
            threading.Thread(
                target=talk_to_daemon, args=(control, valves, boom, options), daemon=True
            ).start()
            obey(client, valves, boom, options)
    except EdgeError as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
