"""The start and end of a pipeline's process."""

import ctypes
import os
import pickle
import signal
import socket
import sys
import traceback

from edge.errors import EdgeError
from edge.service.link import Ended, Reporter

_PR_SET_PDEATHSIG = 1


def main() -> None:
    link_fd, supervisor_pid = map(int, sys.argv[1:3])
    # The kernel kills this process when the supervisor dies, even if it is hung by then.
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))
    if os.getppid() != supervisor_pid:
        return
    # A decoding thread must not keep the interpreter from the measuring one for the default 5 ms.
    sys.setswitchinterval(0.0005)
    reporter = Reporter(socket.socket(fileno=link_fd))
    exit_status = 1
    try:
        _work(reporter)
        exit_status = 0
    except ConnectionError:
        pass
    except Exception:
        traceback.print_exc()
    # Python's own exit would wait for threads that are stuck in a read.
    os._exit(exit_status)


def _work(reporter: Reporter) -> None:
    from edge.service.player import Player

    try:
        reporter.send(Player(pickle.load(sys.stdin.buffer), reporter).run())
    except EdgeError as error:
        reporter.send(Ended(exit_status=error.exit_status, error=str(error)))
