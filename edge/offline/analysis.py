"""One batch run, from input files to the results folder."""

import json
import math
import os
from collections.abc import Callable, Iterable
from contextlib import ExitStack, closing
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from edge.calibration import load_calibration
from edge.errors import EdgeError, InputError
from edge.frames import Detections, Frame
from edge.offline.conditions import Conditions
from edge.offline.droplets import DropletResults
from edge.offline.fan import summarise_fan
from edge.offline.inputs import Input, open_inputs, printable
from edge.offline.output import Output
from edge.offline.plants import PlantResults
from edge.offline.report import render_report
from edge.offline.results import Results
from edge.offline.runner import run_recording
from edge.settings import TaskSettings
from edge.tasks.factory import create_task

SUMMARY_VERSION = 1
RESULTS: dict[str, type[Results]] = {"droplets": DropletResults, "plants": PlantResults}

# Takes the recording's name, its frames done, and its frames in all where that is known.
Progress = Callable[[str, int, int | None], None]


def analyze(
    inputs: Iterable[str | os.PathLike[str]],
    out: str | os.PathLike[str],
    settings: TaskSettings | None = None,
    *,
    conditions: Conditions | None = None,
    fan: bool = False,
    video: bool = False,
    threads: int | None = None,
    progress: Progress | None = None,
) -> dict[str, Any]:
    """Measures every frame of the inputs, writes the results to `out`, and returns summary.json's content.

    Bad inputs are listed under its `errors`. If no input is good, InputError is raised, with a line for
    each, and `out` keeps what it had.
    """
    settings = settings or TaskSettings()
    if fan and settings.task != "droplets":
        raise InputError(f"--fan does not apply to the {settings.task} task; leave it out")
    paths = [Path(inputs)] if isinstance(inputs, str | os.PathLike) else list(map(Path, inputs))
    boundaries = load_calibration(settings.calibration).class_boundaries if settings.calibration else None
    opened, errors = open_inputs(paths, settings.fps, conditions or Conditions())
    if not opened:
        raise batch_error(errors or ["no input was given"])
    read = [*paths, *(given.recording.path for given in opened)]
    read += filter(None, (settings.mask, settings.model, settings.calibration))
    try:
        with Output(Path(out), read) as output:
            for name in RESULTS[settings.task].TABLES:
                output.open_table(name)
            output.check("report.html")
            output.check("summary.json")
            measure = partial(_measure, settings, output, video, threads, progress)
            measured, failures = _measure_each(opened, output, measure)
            errors += failures
            if not measured:
                raise batch_error(errors)
            summary = _summarise(measured, settings, errors)
            if fan:
                positions = [results for results in measured if isinstance(results, DropletResults)]
                summary["fan"] = summarise_fan(positions, not errors, boundaries)
            # The summary takes its place last, so that a script may wait for it.
            report_path, summary_path = output.stage("report.html"), output.stage("summary.json")
            summary = _plain(summary | {"files": output.names})
            report = render_report(summary, [results.shelves for results in measured], boundaries)
            report_path.write_text(report, encoding="utf-8")
            summary_path.write_text(json.dumps(summary, indent=1, allow_nan=False) + "\n", encoding="utf-8")
            output.commit()
    except OSError as error:
        raise EdgeError(f"{out}: the results could not be written: {error.strerror or error}") from error
    return summary


def batch_error(errors: Iterable[InputError | str]) -> InputError:
    """Commands print it as one `error:` line for each."""
    return InputError("\nerror: ".join(map(str, errors)))


def _measure_each(
    opened: list[Input], output: Output, measure: Callable[[Input], Results]
) -> tuple[list[Results], list[InputError]]:
    measured, failures = [], []
    for given in opened:
        try:
            with output.undone_on_bad_input(), closing(given.recording):
                measured.append(measure(given))
        except InputError as error:
            failures.append((given.recording.path, str(error)))
    # Where all fail in the same words, the fault is in an option or its file, which those words name.
    if not measured and len({message for _, message in failures}) == 1:
        messages = [failures[0][1]]
    else:
        messages = [text if f"{path}" in text else f"{path}: {text}" for path, text in failures]
    return measured, [*map(InputError, messages), *(e for given in opened for e in given.recording.errors)]


def _measure(
    settings: TaskSettings,
    output: Output,
    video: bool,
    threads: int | None,
    progress: Progress | None,
    given: Input,
) -> Results:
    recording = given.recording
    results = RESULTS[settings.task](given, settings, output)
    with ExitStack() as stack:
        task = create_task(settings, recording.footage, threads or len(os.sched_getaffinity(0)))
        stack.callback(task.close)
        sinks = [results.add]
        if video:
            from edge.offline.annotate import Annotator

            sinks.append(stack.enter_context(closing(Annotator(given, output, results.mark))).add)

        def consume(detections: Detections, frames: dict[int, Frame]) -> None:
            for sink in sinks:
                sink(detections, frames)
            if progress and frames:
                progress(given.name, int(detections.numbers[-1]) + 1, recording.frame_count)

        frame_count = run_recording(recording, task, results.BATCH_FRAMES, consume)
        if settings.pairs and recording.errors:
            raise InputError(f"{recording.path}: a picture is unreadable, so the others cannot be paired")
        results.finish(task, frame_count)
    return results


def _summarise(measured: list[Results], settings: TaskSettings, errors: list[InputError]) -> dict[str, Any]:
    recordings = [results.summary for results in measured]
    top = dict(recordings[0]) if len(recordings) == 1 else dict.fromkeys(recordings[0])
    if settings.task == "plants":
        top |= {key: sum(recording[key] for recording in recordings) for key in ("frames", "plants")}
    return {
        "v": SUMMARY_VERSION,
        "task": settings.task,
        "edge_version": version("edge"),
        **top,
        "warnings": [warning for recording in recordings for warning in recording["warnings"]],
        "errors": [printable(str(error)) for error in errors],
        "recordings": recordings,
        "settings": settings.model_dump(),
    }


def _plain(value: Any) -> Any:
    """Only what strict JSON holds: unknown numbers become None."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, Path):
        return printable(str(value))
    return None if isinstance(value, float) and not math.isfinite(value) else value
