import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

COMMAND_TIMEOUT_S = 300
# These have the long files. They start first, so that the processes end together.
SLOW_FOLDERS = {"bench", "engines", "examples", "offline", "service", "systemd", "tasks", "training"}
# Each holds its own copy of the libraries and clips.
MAX_PROCESSES = 6

# The idle threads of BLAS and torch would spin on the cores that the other tests need.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers(config):
    """One more than the cores, since tests of the daemon mostly wait. A single file needs none."""
    if len(config.args) == 1 and ".py" in config.args[0]:
        return 0
    return min(len(os.sched_getaffinity(0)) + 1, MAX_PROCESSES)


def pytest_collection_modifyitems(items):
    tests = Path(__file__).parent
    items.sort(key=lambda item: SLOW_FOLDERS.isdisjoint(item.path.relative_to(tests).parts))


@pytest.fixture(scope="session")
def real_data():
    """The folder of real footage, which is not part of the project."""
    folder = os.environ.get("EDGE_TEST_DATA")
    if not folder:
        pytest.skip("set EDGE_TEST_DATA to the folder of real footage")
    return Path(folder).resolve()


@pytest.fixture(scope="module")
def browser():
    path = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not path:
        pytest.skip("Chromium is not on the PATH")
    flags = "disable-gpu disable-quic no-first-run disable-background-networking disable-sync"
    flags += " disable-component-update no-proxy-server"
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=path, args=[f"--{flag}" for flag in flags.split()]
        )
        yield browser
        browser.close()


@pytest.fixture
def tab(browser):
    """A phone's screen. An error in a page's script fails the test."""
    page, errors = browser.new_page(viewport={"width": 390, "height": 664}), []
    page.set_default_timeout(90_000)
    page.on("pageerror", lambda error: errors.append(error))
    yield page
    page.close()
    assert not errors


@pytest.fixture(scope="session")
def edge_command():
    return str(Path(sys.executable).with_name("edge"))


@pytest.fixture(scope="session")
def run_edge(edge_command):
    """Runs the installed command to its end."""

    def run(*arguments, **options):
        command = [edge_command, *map(str, arguments)]
        return subprocess.run(command, capture_output=True, text=True, timeout=COMMAND_TIMEOUT_S, **options)

    return run


@pytest.fixture(scope="session")
def fork_edge(tmp_path_factory):
    """As `run_edge`, without the wait for imports. Each command needs a test through `run_edge` too."""
    command = [sys.executable, Path(__file__).with_name("fork_server.py")]
    folder = tmp_path_factory.mktemp("fork")
    streams = {name: folder / name for name in ("stdout", "stderr")}

    def run(*arguments, cwd="."):
        for path in streams.values():
            path.write_text("")
        words = list(map(str, arguments))
        request = {"arguments": words, "cwd": Path(cwd).resolve(), "environment": dict(os.environ)}
        request |= {"timeout_s": COMMAND_TIMEOUT_S, **streams}
        print(json.dumps(request, default=str), file=server.stdin, flush=True)
        status = int(server.stdout.readline())
        return subprocess.CompletedProcess(words, status, *(path.read_text() for path in streams.values()))

    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server:
        yield run
        # Closing its input is not enough where a test has left a copy of the descriptor.
        server.kill()
