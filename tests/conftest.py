import os
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def real_data():
    """The folder of real footage, which is not part of the project."""
    folder = os.environ.get("EDGE_TEST_DATA")
    if not folder:
        pytest.skip("set EDGE_TEST_DATA to the folder of real footage")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def edge_command():
    return str(Path(sys.executable).with_name("edge"))


@pytest.fixture(scope="session")
def run_edge(edge_command):
    """Runs the installed command to its end."""

    def run(*arguments, **options):
        command = [edge_command, *map(str, arguments)]
        return subprocess.run(command, capture_output=True, text=True, timeout=300, check=False, **options)

    return run
