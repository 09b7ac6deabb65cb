"""The values of a summary.json."""

import math
import os
from pathlib import Path
from typing import Any

import numpy as np

SUMMARY_VERSION = 1


def plain_json(value: Any) -> Any:
    """Only what strict JSON holds: unknown numbers become None."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: plain_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain_json(item) for item in value]
    if isinstance(value, Path):
        return printable(str(value))
    return None if isinstance(value, float) and not math.isfinite(value) else value


def printable(text: str) -> str:
    """A file's name need not be UTF-8, but every result must be."""
    return os.fsencode(text).decode(errors="backslashreplace")
