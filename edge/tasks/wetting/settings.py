"""The settings of the wetting task."""

from pathlib import Path
from typing import Annotated

from edge.core.settings import CalibrationSettings, Option, ScaleSettings, StrictModel


class WettingSettings(ScaleSettings, CalibrationSettings):
    pass


class WettingBatchSettings(StrictModel):
    doses: Annotated[Path | None, Option("A --sheet that must give each clip's concentration.", "FILE")] = (
        None
    )
    tension: Annotated[Path | None, Option("Surface tension by concentration.", "FILE")] = None
