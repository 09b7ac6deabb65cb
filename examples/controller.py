"""A sprayer controller that obeys `targets` messages. It prints what a real one would switch.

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
SPEED_PERIOD_S = 0.05
CLOCK_PERIOD_S = 0.5


def switch(opened: set[int], before: set[int], now_ns: int) -> None:
    """Called at every tick."""
    for nozzle in sorted(opened ^ before):
        print(f"{now_ns / 1e9:.4f} nozzle {nozzle} {'open' if nozzle in opened else 'closed'}", flush=True)


def wheel_speed(options: argparse.Namespace) -> float | None:
    """In m/s, negative in reverse. None while it is unknown."""
    return options.speed


def talk_to_daemon(control: Control, valves: Valves, options: argparse.Namespace) -> None:
    """On a thread of its own, since no valve may wait for an answer."""
    clock_due_s, told = 0.0, ""
    while True:
        try:
            if time.monotonic() >= clock_due_s:
                valves.clock, clock_due_s = control.clock_offset(), time.monotonic() + CLOCK_PERIOD_S
            if (speed_m_s := wheel_speed(options)) is not None:
                control.set_speed(speed_m_s, options.pipeline)
            told = ""
        except EdgeError as error:
            if str(error) != told:
                print(told := str(error), file=sys.stderr)
        time.sleep(SPEED_PERIOD_S)


def obey(client: Client, valves: Valves, options: argparse.Namespace) -> None:
    opened: set[int] = set()
    ignored = set()
    try:
        while True:
            # Never wait for a message: on Python 3.10, setting the wall clock back would lengthen the wait.
            if message := client.receive(0):
                plan = message.fields
                valves.accept(plan, time.monotonic_ns())
                source = plan["pipeline"], plan["origin"]
                if (source[0] != options.pipeline or source[1] not in options.obey) and source not in ignored:
                    ignored.add(source)
                    print("ignoring the plans of pipeline {!r}, origin {}".format(*source), file=sys.stderr)
            now_ns = time.monotonic_ns()
            before, opened = opened, valves.open_at(now_ns)
            switch(opened, before, now_ns)
            if not message:
                time.sleep(TICK_S)
    finally:
        switch(set(), opened, time.monotonic_ns())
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
    valves = Valves(options.pipeline, options.obey)
    try:
        with Client(options.publish, ["targets"], max_age_s=0, **keys) as client:
            control = Control(options.control, 0.25, **keys)
            threading.Thread(target=talk_to_daemon, args=(control, valves, options), daemon=True).start()
            obey(client, valves, options)
    except EdgeError as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
