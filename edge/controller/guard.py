"""A second process that closes the valves when the controller is killed or hangs.

The kernel does not promise to reset a GPIO line when its owner dies. So the guard is forked with the lines
in hand, and listens for the controller's heartbeat on a pipe.
"""

import logging
import os
import select
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from edge.controller.config import ControllerConfig
from edge.controller.relays import Relays
from edge.controller.reporter import Reporter, valve_fields
from edge.errors import EdgeError

log = logging.getLogger("edge")

MAX_STALL_S = 0.1


@contextmanager
def guarded(relays: Relays, config: ControllerConfig) -> Iterator[Callable[[], None]]:
    """Gives the function to call at each heartbeat. It forks, so enter it before any thread starts."""
    reader, writer = os.pipe()
    if not (pid := os.fork()):
        try:
            os.close(writer)
            # Ctrl-Z, or a signal to the controller's whole group, must not reach the guard.
            os.setsid()
            _guard(reader, relays, config)
        finally:
            os._exit(0)
    os.close(reader)
    os.set_blocking(writer, False)

    def beat() -> None:
        try:
            os.write(writer, b".")
        except OSError:
            raise EdgeError("the guard process has stopped") from None

    try:
        yield beat
    finally:
        os.kill(pid, signal.SIGKILL)
        os.waitpid(pid, 0)
        os.close(writer)


def _guard(pipe: int, relays: Relays, config: ControllerConfig) -> None:
    reporter, closed = Reporter(config), valve_fields(config, set(), relays.count)
    while True:
        if not select.select([pipe], [], [], MAX_STALL_S)[0]:
            relays.switch_off()
            reporter.send(**closed)
        elif not os.read(pipe, 4096):
            break
    relays.switch_off()
    # A controller that is started again needs the lines at once.
    relays.release()
    reporter.finish(**closed)
    log.error("the controller died; its guard has closed the valves")
