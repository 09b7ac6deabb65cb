"""All that the rest of edge knows of a task.

Parts are named by `Lazy` paths, so a spec imports nothing heavy: the client loads no pydantic, and the
supervisor no OpenCV.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

from edge.core.lazy import Lazy
from edge.messages import Topic

if TYPE_CHECKING:
    from edge.core.finding import Finding
    from edge.core.frames import Footage, Frame
    from edge.core.pipeline_settings import PipelineSettings
    from edge.core.settings import CommonSettings, StrictModel
    from edge.sources.base import Recording
    from edge.tasks.base import Task
    from edge.tasks.live import Live
    from edge.tasks.monitor import Monitor
    from edge.tasks.study import Stitcher, Study


class Subcommand(NamedTuple):
    # A function or a Typer app.
    target: Lazy[Any]
    summary: str


@dataclass(frozen=True)
class TaskSpec:
    # One sentence, for `edge analyze TASK --help`.
    summary: str
    settings: Lazy[type[CommonSettings]]
    # Takes the settings, the footage and a number of threads.
    task: Lazy[Callable[[Any, Footage, int], Task]]
    # The TypedDict of its columns in `detections` messages.
    columns: type

    # `edge analyze`: the results, and the options that only a batch has.
    study: Lazy[type[Study]]
    batch_settings: Lazy[type[StrictModel]] = Lazy("edge.core.settings:StrictModel")
    # With one, a long recording is cut into chunks that are measured side by side.
    stitcher: Lazy[type[Stitcher]] | None = None
    # Whether frames that `edge.analyze` is given with no rate are consecutive, rather than unrelated stills.
    frames_are_consecutive: bool = False
    # Whether the pages of a TIFF with no rate are unrelated stills, as from a scanner, rather than a stack.
    pages_are_stills: bool = False
    # Whether it follows things from frame to frame, so that frames which repeat the one before are left out.
    tracks_motion: bool = False
    # Whether its `Results` call `write_mask`, and so whether it takes `--masks`.
    has_masks: bool = False

    # `edge run`: its config tables, its parts of the worker and of the supervisor, and what it publishes.
    live_settings: Lazy[type[PipelineSettings]] = Lazy("edge.core.pipeline_settings:PipelineSettings")
    live: Lazy[type[Live]] = Lazy("edge.tasks.live:Live")
    monitor: Lazy[type[Monitor]] = Lazy("edge.tasks.monitor:Monitor")
    topics: tuple[Topic, ...] = ()
    alarms: tuple[str, ...] = ()
    # Its own fields of a request on the control socket.
    control: Lazy[type[StrictModel]] | None = None
    # For `source = "simulator"`: from a pipeline's config to the recording, and the settings that suit it.
    simulator: Lazy[Callable[[Any], tuple[Recording, dict[str, Any]]]] | None = None

    # `edge doctor`: tries the shipped model on a back end and says what it found; checks a pipeline's config.
    self_test: Lazy[Callable[[Any], str]] | None = None
    check_pipeline: Lazy[Callable[[Any], Iterable[Finding]]] | None = None
    # To time the task on: from a config, its camera's footage and a frame, to a caption and busy frames.
    typical_frames: Lazy[Callable[[Any, Footage, Frame], tuple[str, list[Frame]]]] | None = None

    commands: Mapping[str, Subcommand] = field(default_factory=dict)
    # Those under `edge calibrate`.
    calibrate_commands: Mapping[str, Subcommand] = field(default_factory=dict)
