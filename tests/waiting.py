import time

import pytest


def wait_for(condition, patience_s=90):
    """Gives the first true value of `condition()`."""
    deadline_s = time.monotonic() + patience_s
    while not (value := condition()):
        if time.monotonic() > deadline_s:
            pytest.fail(f"this never came true: {condition}")
        time.sleep(0.02)
    return value
