"""What every pipeline of the daemon is told of its source. A task adds its own tables in a subclass."""

import os
from pathlib import Path
from typing import Annotated

from pydantic import Field, ValidationInfo, field_validator

from edge.core.camera_settings import CameraSettings, is_camera
from edge.core.settings import CommonSettings, Located, Megabytes, Option, Seconds, StrictModel, beside_config
from edge.errors import InputError

SIMULATOR = "simulator"


class ClipsConfig(StrictModel):
    folder: Located
    # Half before the alarm and half after it, as far as memory_mb allows.
    seconds: Seconds = 2.0
    memory_mb: Megabytes = 256.0
    max_mb: Megabytes = 2000.0


class PipelineSettings(CommonSettings):
    source: Annotated[
        Annotated[str, Field(min_length=1)] | None,
        Option("A camera, a recording, a folder, or simulator.", "S"),
    ] = None
    loop: Annotated[bool, Option("Play the source again and again.")] = False
    watch: Annotated[bool, Option("Measure each recording saved to the folder S.")] = False
    # A pipeline that makes no progress for this long is restarted.
    stall_s: Seconds = 5.0
    camera: CameraSettings = CameraSettings()
    clips: ClipsConfig | None = None

    @field_validator("source")
    @classmethod
    def _locate_source(cls, source: str | None, info: ValidationInfo) -> str | None:
        if not info.context or source is None or source == SIMULATOR:
            return source
        path = beside_config(Path(source), info)
        return source if _names_camera(source, path) else str(path)

    @property
    def has_camera(self) -> bool:
        return _names_camera(self.source or "", self.source or "")

    @property
    def watched_nozzle(self) -> int | None:
        """The number of the nozzle in this pipeline's view, if there is one."""
        return None

    def input_files(self) -> list[Path]:
        """The files that its settings name, in its tables too, but for the source."""
        tables = [
            self,
            *(each for _, each in self if isinstance(each, StrictModel) and each is not self.clips),
        ]
        return [value for table in tables for _, value in table if isinstance(value, Path)]

    def check(self, has_control_socket: bool) -> None:
        """Refuses settings that do not go together. It runs once the options are laid over the file."""
        if self.watch and self.loop:
            raise InputError("--watch and --loop do not go together")
        if self.has_camera and (self.watch or self.loop):
            raise InputError("--watch and --loop are not for a camera")
        if not self.has_camera and self.camera.model_fields_set:
            raise InputError("it has a camera table, but its source is not a camera")
        if self.clips and self.watch:
            raise InputError("clips are not for a watched folder, whose recordings are saved already")


def _names_camera(source: str, path: Path | str) -> bool:
    """A folder named 0 is no camera. Path.is_file would raise on a GStreamer pipeline too long for a name."""
    return is_camera(source) and not os.path.isfile(path) and not os.path.isdir(path)  # noqa: PTH112, PTH113
