"""Runs `edge` commands as forks of one process that has done their imports, which are most of a short run.

Each line of its input is a command, as JSON, and each line of its output is an exit status.
"""

import gc
import importlib
import json
import os
import signal
import sys

from edge.cli.main import limit_blas_threads
from edge.cli.start import start

# None of these may start a thread, since a fork would lose it.
IMPORTS = [
    *(f"edge.cli.{command}" for command in ("analyze", "calibrate", "log", "run")),
    *(
        f"edge.tasks.{part}"
        for part in ("droplets.task", "droplets.batch.study", "plants.task", "plants.batch.study")
    ),
    "edge.offline.analysis",
    "edge.service.supervisor.daemon",
    "edge.sources.files.video",
    "onnxruntime",
]


def become(arguments, cwd, environment, stdout, stderr, timeout_s):
    streams = [(os.devnull, os.O_RDONLY), (stdout, os.O_WRONLY), (stderr, os.O_WRONLY)]
    for number, (path, flags) in enumerate(streams):
        os.dup2(opened := os.open(path, flags), number)
        os.close(opened)
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(environment)
    sys.path[:1] = filter(None, environment.get("PYTHONPATH", "").split(os.pathsep))
    signal.alarm(timeout_s)
    sys.argv = ["edge", *arguments]
    start()
    sys.exit()


if __name__ == "__main__":
    limit_blas_threads()
    for name in IMPORTS:
        importlib.import_module(name)
    gc.freeze()
    for line in sys.stdin:
        if not (pid := os.fork()):
            become(**json.loads(line))
        print(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]), flush=True)
