"""The installed `edge` command, as users run it."""

import shlex
import subprocess
import sys
from pathlib import Path

from edge.errors import EdgeError

from .timing import elapsed_s


def command_line(*arguments: object) -> list[str]:
    return [str(part) for part in (Path(sys.executable).with_name("edge"), *arguments)]


def command_seconds(*arguments: object) -> float:
    """Python's start-up is included."""
    return elapsed_s(run_command, command_line(*arguments))


def exit_error(command: str, status: int, log: Path) -> EdgeError:
    last_line = log.read_text(encoding="utf-8", errors="replace").strip().rpartition("\n")[2]
    return EdgeError(f"edge {command} exited with status {status}: {last_line}")


def run_command(command: list[str]) -> None:
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        raise EdgeError(f"{shlex.join(command)} failed: {done.stderr.strip()}")
