"""A pipeline's process, as the supervisor holds it."""

import contextlib
import os
import pickle
import socket
import subprocess
import sys
import tempfile

from edge.service.link import Inbox, Job

# The working folder is left off the path: it may hold a checkout that would hide the installed package.
# Ctrl-C reaches every process of the group, but is for the supervisor to act on.
_PROGRAM = (
    "import signal, sys; signal.signal(signal.SIGINT, signal.SIG_IGN); sys.path[:] = filter(None, sys.path); "
    "from edge.service.worker import main; main()"
)
# Every other pipeline's messages wait meanwhile.
_REAP_S = 0.05


class Child:
    def __init__(self, name: str, job: Job) -> None:
        ours, theirs = socket.socketpair()
        with theirs, tempfile.TemporaryFile() as job_file:
            pickle.dump(job, job_file)
            job_file.seek(0)
            self.process = subprocess.Popen(
                [sys.executable, "-c", _PROGRAM, str(theirs.fileno()), str(os.getpid()), name],
                stdin=job_file,
                pass_fds=[theirs.fileno()],
                # Idle BLAS threads spin on the cores that the pipelines need.
                env={"OPENBLAS_NUM_THREADS": "1", **os.environ},
            )
        self.inbox = Inbox(ours)
        self.fd = ours.fileno()

    def close(self) -> int | None:
        """Kills it if it still runs, and gives its exit code; None if it is stuck in a driver."""
        self.process.kill()
        self.inbox.connection.close()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.process.wait(_REAP_S)
        return self.process.returncode
