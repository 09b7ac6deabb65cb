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

from edge.errors import EdgeError, InputError
from edge.frames import Detections, Frame
from edge.offline.conditions import Conditions
from edge.offline.inputs import Input, open_inputs, printable
from edge.offline.output import Output
from edge.offline.report import render_report
from edge.offline.runner import run_recording
from edge.offline.study import Measured, Study
from edge.offline.tasks import study_of
from edge.settings import TaskSettings
from edge.tasks.factory import create_task

SUMMARY_VERSION = 1

# Takes the recording's name, its frames done, and its frames in all where that is known.
Progress = Callable[[str, int, int | None], None]


def analyze(
    inputs: Iterable[str | os.PathLike[str]],
    out: str | os.PathLike[str],
    settings: TaskSettings | None = None,
    *,
    conditions: Conditions | None = None,
    video: bool = False,
    threads: int | None = None,
    progress: Progress | None = None,
    **task_options: Any,
) -> dict[str, Any]:
    """Measures every frame of the inputs, writes the results to `out`, and returns summary.json's content.

    Bad inputs are listed under its `errors`. If no input is good, InputError is raised, with a line for
    each, and `out` keeps what it had.
    """
    settings = settings or TaskSettings()
    study = _open_study(settings, task_options)
    paths = [Path(inputs)] if isinstance(inputs, str | os.PathLike) else list(map(Path, inputs))
    named, paths = paths, study.inputs(paths)
    opened, errors = open_inputs(paths, settings.fps, conditions or Conditions())
    opened = list(map(study.adapt, opened))
    if not opened:
        raise batch_error(errors or ["no input was given"])
    read = [*named, *paths, *(given.recording.path for given in opened)]
    read += filter(None, (settings.mask, settings.model, settings.calibration))
    read += (value for value in study.options.values() if isinstance(value, Path))
    try:
        with Output(Path(out), read) as output:
            for name in study.RESULTS.TABLES:
                output.open_table(name)
            output.check("report.html")
            output.check("summary.json")
            measure = partial(_measure, study, output, video, threads, progress)
            measured, failures = _measure_each(opened, output, measure)
            errors += failures
            if not measured:
                raise batch_error(errors)
            summary = _summarise(measured, settings, errors, study.summarise(measured, not errors, output))
            # The summary takes its place last, so that a script may wait for it.
            report_path, summary_path = output.stage("report.html"), output.stage("summary.json")
            summary = _plain(summary | {"files": output.names})
            report = render_report(summary, study.sections(summary, measured), study.WORDING)
            report_path.write_text(report, encoding="utf-8")
            summary_path.write_text(json.dumps(summary, indent=1, allow_nan=False) + "\n", encoding="utf-8")
            output.commit()
    except OSError as error:
        raise EdgeError(f"{out}: the results could not be written: {error.strerror or error}") from error
    return summary


def _open_study(settings: TaskSettings, task_options: dict[str, Any]) -> Study:
    settings.check_they_apply()
    kind = study_of(settings.task)
    given = {name: value for name, value in task_options.items() if value is not None and value is not False}
    for name in given.keys() - kind.OPTIONS:
        option = "--" + name.replace("_", "-")
        raise InputError(f"{option} does not apply to the {settings.task} task; leave it out")
    return kind(settings, given)


def batch_error(errors: Iterable[InputError | str]) -> InputError:
    """Commands print it as one `error:` line for each."""
    return InputError("\nerror: ".join(map(str, errors)))


def _measure_each(
    opened: list[Input], output: Output, measure: Callable[[Input], Measured]
) -> tuple[list[Measured], list[InputError]]:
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
    study: Study,
    output: Output,
    video: bool,
    threads: int | None,
    progress: Progress | None,
    given: Input,
) -> Measured:
    recording, settings = given.recording, study.settings
    results = study.RESULTS(given, settings, output)
    with ExitStack() as stack:
        task = create_task(settings, recording.footage, threads or len(os.sched_getaffinity(0)))
        stack.callback(task.close)
        results.begin(task)
        sinks = [results.add]
        if video:
            from edge.offline.annotate import Annotator

            sinks.append(stack.enter_context(closing(Annotator(results))).add)

        def consume(detections: Detections, frames: dict[int, Frame]) -> None:
            for sink in sinks:
                sink(detections, frames)
            if progress and frames:
                progress(given.name, int(detections.numbers[-1]) + 1, recording.frame_count)

        frame_count = run_recording(recording, task, results.BATCH_FRAMES, consume, results.PRIME_FRAMES)
        if settings.pairs and recording.errors:
            raise InputError(f"{recording.path}: a picture is unreadable, so the others cannot be paired")
        results.finish(task, frame_count)
    recording.errors += map(InputError, results.errors)
    measured = Measured(recording.path, recording.footage, results.summary, results.kept, results.shelves)
    study.complete(measured)
    return measured


def _summarise(
    measured: list[Measured], settings: TaskSettings, errors: list[InputError], own: dict[str, Any]
) -> dict[str, Any]:
    recordings = [results.summary for results in measured]
    top = dict(recordings[0]) if len(recordings) == 1 else dict.fromkeys(recordings[0])
    warnings = [warning for each in (*recordings, own) for warning in each.get("warnings", ())]
    return {
        "v": SUMMARY_VERSION,
        "task": settings.task,
        "edge_version": version("edge"),
        **top,
        **own,
        "warnings": warnings,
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
