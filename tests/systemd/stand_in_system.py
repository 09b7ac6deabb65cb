"""Stands in for apt-get, dpkg-query, udevadm and systemctl in a scratch root, by the name it is called by.

`systemctl restart` does what matters of the real one: it runs the unit's command, and waits for READY=1.
"""

import contextlib
import os
import re
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

ROOT = Path(os.environ["EDGE_ROOT"])
PID, ENABLED, PACKAGES = ROOT / "pid", ROOT / "enabled", ROOT / "packages"


def is_active():
    with contextlib.suppress(OSError):
        return bool(Path("/proc", PID.read_text(), "cmdline").read_bytes())
    return False


def stop():
    if is_active():
        os.kill(int(PID.read_text()), signal.SIGTERM)
    while is_active():
        time.sleep(0.05)
    PID.unlink(missing_ok=True)


def start():
    unit = (ROOT / "etc/systemd/system/edge.service").read_text()
    words = re.search("^ExecStart=(.*)", unit, re.M)[1].split()
    command = [f"{ROOT}{word}" if word.startswith("/") else word for word in words]
    address = f"edge-test-{os.getpid()}"
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as inbox, (ROOT / "journal").open("a") as journal:
        inbox.bind("\0" + address)
        inbox.settimeout(0.1)
        environment = os.environ | {"NOTIFY_SOCKET": "@" + address}
        daemon = subprocess.Popen(command, env=environment, stdout=journal, stderr=journal, cwd=ROOT)
        PID.write_text(str(daemon.pid))
        while daemon.poll() is None:
            with contextlib.suppress(TimeoutError):
                if b"READY=1" in inbox.recv(4096).split(b"\n"):
                    return True
    return False


def succeeds(command, words):
    match command, words:
        case "dpkg-query", [*_, package]:
            print("installed" * (PACKAGES.exists() and package in PACKAGES.read_text().split()), end="")
        case "apt-get", ["install", *packages]:
            with PACKAGES.open("a") as file:
                print(*packages, file=file)
        case "systemctl", ["enable", "edge"]:
            ENABLED.touch()
        case "systemctl", ["is-enabled", "edge"]:
            return ENABLED.exists()
        case "systemctl", ["is-active", "edge"]:
            return is_active()
        case "systemctl", ["stop", "edge"]:
            stop()
        case "systemctl", ["restart", "edge"]:
            stop()
            return start()
    return True


sys.exit(not succeeds(Path(sys.argv[0]).name, [word for word in sys.argv[1:] if not word.startswith("-")]))
