"""The daemon's configuration, and the TOML file that holds it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field

from edge.core.addresses import is_loopback
from edge.core.config_file import read_config
from edge.core.pipeline_settings import SIMULATOR
from edge.core.settings import Located, Megabytes, Option, Seconds, StrictModel, combined, with_options
from edge.errors import InputError
from edge.messages import DEFAULT_HTTP, DEFAULT_PUBLISH
from edge.settings import TaskSettings
from edge.tasks import TASKS

_LIVE_SETTINGS = {name: spec.live_settings.load() for name, spec in TASKS.items()}
_EveryPipeline = combined("_EveryPipeline", [TaskSettings, *_LIVE_SETTINGS.values()])


class PipelineConfig(_EveryPipeline):  # type: ignore[valid-type, misc]
    """One table under [pipelines]. It has the keys of every task, and `check` refuses those of another."""

    def check(self, has_control_socket: bool) -> None:
        self.check_they_apply()
        for key in self.model_fields_set - {*TaskSettings.model_fields}:
            if self.task not in (tasks := _tasks_taking(key)):
                raise InputError(f"{key} is only for the {' or '.join(tasks)} task")
        if self.source == SIMULATOR and (
            not TASKS[self.task].simulator or self.frames_per_group > 1 or self.watch
        ):
            simulated = " and ".join(name for name, spec in TASKS.items() if spec.simulator)
            raise InputError(f"the simulator films only {simulated}, one frame at a time; give a --source")
        super().check(has_control_socket)


def _tasks_taking(key: str) -> list[str]:
    if key == "clips":
        return [name for name, spec in TASKS.items() if spec.alarms]
    return [name for name, model in _LIVE_SETTINGS.items() if key in model.model_fields]


class LogConfig(StrictModel):
    folder: Located
    max_mb: Megabytes = 1000.0


class CurveConfig(StrictModel):
    # The daemon's own .key_secret file, and the .key files of those who may connect.
    key: Located
    clients: Annotated[list[Located], Field(min_length=1)]


class Config(StrictModel):
    v: Literal[1] = 1
    publish: Annotated[str, Option("The ZeroMQ PUB socket.", "ENDPOINT")] = DEFAULT_PUBLISH
    http: Annotated[str, Option("The live page and /metrics.", "HOST:PORT")] = DEFAULT_HTTP
    control: Annotated[
        str | None, Option("Where the controller reports valves and speed, and reads the clock.", "ENDPOINT")
    ] = None
    duration: Annotated[
        Seconds | None,
        Option("Stop this long after playing starts.", "SECONDS", hint="give a number of seconds above 0"),
    ] = None
    plain_text_off_loopback: bool = False
    curve: CurveConfig | None = None
    log: LogConfig | None = None
    pipelines: dict[Annotated[str, Field(min_length=1)], PipelineConfig] = Field(default_factory=dict)


def load_config(
    path: Path | None,
    options: Mapping[str, Any] | None = None,
    pipeline_options: Mapping[str, Any] | None = None,
) -> Config:
    """A config that the daemon can run: the file, with options laid over it and over each of its pipelines.

    Without a file there is one pipeline, which measures the simulator.
    """
    config = (
        read_config(path, Config) if path else Config(pipelines={"main": PipelineConfig(source=SIMULATOR)})
    )
    config = with_options(config, options or {})
    pipelines = {
        name: with_options(pipeline, pipeline_options or {})
        for name, pipeline in (config.pipelines or {"main": PipelineConfig()}).items()
    }
    clip_folders = [pipeline.clips.folder for pipeline in pipelines.values() if pipeline.clips]
    for name, pipeline in pipelines.items():
        try:
            if pipeline.source is None:
                raise InputError(f"it has no source; set one under [pipelines.{name}], or give --source")
            pipeline.check(bool(config.control))
            if pipeline.clips and clip_folders.count(pipeline.clips.folder) > 1:
                raise InputError("clips.folder is another pipeline's; give each its own")
        except InputError as error:
            raise InputError(f"{path}: pipelines.{name}: {error}" if path else str(error)) from None
    _check_exposure(config)
    return config.model_copy(update={"pipelines": pipelines})


def _check_exposure(config: Config) -> None:
    """Refuses to send plain text to other hosts, unless the config asks for that."""

    def leaves_loopback(key: str, endpoint: str | None) -> bool:
        transport, _, address = (endpoint or "").partition("://")
        return transport == "tcp" and not is_loopback(key, address)

    allow = "set plain_text_off_loopback = true in the config"
    if leaves_loopback("control", config.control) and not config.curve:
        raise InputError(f"control {config.control}: it takes commands, so off loopback it needs [curve]")
    if config.plain_text_off_loopback:
        return
    if leaves_loopback("publish", config.publish) and not config.curve:
        raise InputError(f"publish {config.publish}: other hosts could read it; add [curve], or {allow}")
    if not is_loopback("http", config.http):
        raise InputError(f"http {config.http}: other hosts could see the picture and the metrics; {allow}")
