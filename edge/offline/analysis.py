"""One batch run, from input files to the results folder."""

import json
import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack, closing
from importlib.metadata import version
from itertools import chain, islice
from pathlib import Path
from tempfile import TemporaryDirectory, gettempdir
from typing import Any

import numpy as np

from edge.core.frames import Array
from edge.core.settings import with_options
from edge.errors import EdgeError, InputError
from edge.offline.conditions import Conditions
from edge.offline.journal import Journal
from edge.offline.piece import Drawings
from edge.offline.plan import MIN_CHUNK_FRAMES, usual_chunk_frames
from edge.offline.result import Analysis, Tables
from edge.offline.scheduler import Progress, RecordingJob, Scheduler
from edge.offline.workers import LocalWorkers, Workers
from edge.reporting.output import GuardedOutput, Output
from edge.reporting.page import render_report
from edge.reporting.summary import plain_json, printable
from edge.settings import TaskSettings, refuse_others
from edge.sources.arrays import ArrayRecording
from edge.sources.files.discovery import FolderSearch, open_recordings
from edge.tasks import TASKS
from edge.tasks.inputs import Input, name_inputs, search_rules
from edge.tasks.runner import choose_frames
from edge.tasks.study import Measured, Study

SUMMARY_VERSION = 1

Inputs = str | os.PathLike[str] | Iterable[str | os.PathLike[str]] | Array | Iterable[Array]


def analyze(
    inputs: Inputs,
    out: str | os.PathLike[str] | None = None,
    settings: TaskSettings | None = None,
    *,
    conditions: Conditions | None = None,
    video: bool = False,
    masks: bool = False,
    threads: int | None = None,
    chunk_frames: int | None = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
    resuming: Callable[[int], None] | None = None,
    **keywords: Any,
) -> Analysis:
    """Measures every frame of the inputs, and returns the content of summary.json with its `tables`.

    `inputs` is a path, several paths, one frame, or an array or iterable of frames, grey or BGR. `keywords`
    are the options of `edge analyze`, such as `task="cards"` or `um_per_px=20`, and override `settings`.
    The results are written to the folder `out`; without it no file is left.

    Bad inputs are listed under `errors`. If no input is good, InputError is raised, with a line for each,
    and `out` keeps what it had. `resuming` is told how many frames an interrupted run had measured.
    """
    study = _open_study(settings or TaskSettings(), keywords)
    settings = study.settings
    _check_parallelism(settings.task, threads, chunk_frames, scheduler)
    drawings = Drawings(video, masks)
    if masks and not TASKS[settings.task].has_masks:
        raise InputError(f"--masks does not apply to the {settings.task} task; leave it out")
    for name, is_given in (drawings._asdict() | {"scheduler": scheduler}).items():
        if is_given and out is None:
            raise InputError(f"{name} needs a folder to write in; give out")
    # A cluster's workers have working folders of their own.
    place: Callable[[Path], Path] = Path.absolute if scheduler else Path
    rules = search_rules(settings, study.options)
    search = FolderSearch(rules)
    opened, unopened, read = _open(inputs, study, conditions or Conditions(), place, search)
    if scheduler and not opened[0].files():
        raise InputError("a cluster's workers cannot see frames in memory; save them as .npy")
    files = {name: place(value) for name, value in settings if isinstance(value, Path)}
    read += rules.used
    patterns = [*study.RESULTS.TABLES, *study.output_patterns(), "report.html", "summary.json"]
    patterns += drawings.patterns()
    sources = [(each.recording.path.absolute(), each.conditions) for each in opened]
    batch = [sources, settings.model_dump(), drawings, chunk_frames]
    try:
        with ExitStack() as stack:
            folder = place(Path(stack.enter_context(TemporaryDirectory()) if out is None else out))
            journal = stack.enter_context(closing(Journal(folder, batch)))
            output = stack.enter_context(
                Output(folder)
                if out is None
                else GuardedOutput(folder, f"analyze {settings.task}", patterns, read, journal.folder)
            )
            for name in study.RESULTS.TABLES:
                output.open_table(name)
            with closing(_open_workers(threads, scheduler)) as workers:
                run = Scheduler(
                    study, settings.model_copy(update=files), drawings, journal, workers, output, progress
                )
                usual = journal.pin_chunk_frames(usual_chunk_frames(opened, workers.cores, not scheduler))
                jobs = [run.start(input, chunk_frames or usual) for input in opened]
                if resuming and run.resumed_frames:
                    resuming(run.resumed_frames)
                measured, failures = _join_each(run, jobs, study, output)
            errors = [*map(str, unopened), *failures]
            if not measured:
                raise batch_error(errors)
            summary = _summarise(study, measured, errors, search.passed_over.lines(), output)
            if out is not None:
                _write_summary(summary, study, measured, output)
            output.commit()
            journal.forget()
            summary.tables = Tables(folder, output.column_kinds(), is_temporary=out is None)
    except OSError as error:
        where = gettempdir() if out is None else out
        raise EdgeError(f"{where}: the results could not be written: {error.strerror or error}") from error
    return summary


def _open_study(settings: TaskSettings, keywords: dict[str, Any]) -> Study:
    settings = with_options(
        settings, {name: keywords.pop(name) for name in keywords.keys() & TaskSettings.model_fields}
    )
    settings.check_they_apply()
    spec = TASKS[settings.task]
    options = {name: value for name, value in keywords.items() if value is not None and value is not False}
    refuse_others(options, spec.batch_settings.load(), settings.task)
    return spec.study.load()(settings, with_options(spec.batch_settings.load()(), options))


def _open(
    inputs: Inputs, study: Study, conditions: Conditions, place: Callable[[Path], Path], search: FolderSearch
) -> tuple[list[Input], list[InputError], list[Path]]:
    """The recordings, the errors of those that do not open, and every path that must not be written over."""
    items: Any = [inputs] if isinstance(inputs, str | os.PathLike) else inputs
    if isinstance(items, Sequence | np.ndarray):
        start = items[:1]
    else:
        items = iter(items)
        start = list(islice(items, 1))
        items = chain(start, items)
    if all(isinstance(item, str | os.PathLike) for item in start):
        named = list(map(Path, items))
        paths = list(map(place, study.inputs(named)))
        recordings, errors = open_recordings(paths, study.settings.fps, search)
    else:
        named = paths = []
        spec = TASKS[study.settings.task]
        recordings, errors = [ArrayRecording(items, study.settings.fps, spec.frames_are_consecutive)], []
    for recording in recordings:
        choose_frames(recording, study.settings)
    if not recordings:
        raise batch_error([*errors, *search.passed_over.lines()] or ["no input was given"])
    each_conditions = conditions.for_each([each.path for each in recordings], named or paths, not errors)
    opened = name_inputs(recordings, each_conditions)
    given = [path for path in (*named, *paths) if place(path) not in search.passed_over]
    return opened, errors, [*given, *(recording.path for recording in recordings)]


def batch_error(errors: Iterable[InputError | str]) -> InputError:
    """Commands print it as one `error:` line for each."""
    return InputError("\nerror: ".join(map(str, errors)))


def _check_parallelism(
    task: str, threads: int | None, chunk_frames: int | None, scheduler: str | None
) -> None:
    if scheduler is not None and not scheduler.strip():
        raise InputError("--scheduler: give the address of a Dask scheduler, such as tcp://HOST:8786")
    if scheduler and threads:
        raise InputError(
            "--threads does not apply with --scheduler, whose workers have their own; leave it out"
        )
    if chunk_frames is not None and not TASKS[task].stitcher:
        raise InputError(f"--chunk-frames does not apply to the {task} task; leave it out")
    if chunk_frames is not None and chunk_frames < MIN_CHUNK_FRAMES:
        raise InputError(f"--chunk-frames {chunk_frames}: it must be at least {MIN_CHUNK_FRAMES}")


def _open_workers(threads: int | None, scheduler: str | None) -> Workers:
    if scheduler:
        from edge.offline.cluster import ClusterWorkers

        return ClusterWorkers(scheduler)
    return LocalWorkers(threads or len(os.sched_getaffinity(0)))


def _join_each(
    scheduler: Scheduler, jobs: list[RecordingJob], study: Study, output: Output
) -> tuple[list[Measured], list[str]]:
    measured, failures = [], []
    left_out: list[str] = []
    for job in jobs:
        recording, joined = job.input.recording, None
        pictures = list(map(str, recording.errors))
        try:
            with output.rolled_back_on_bad_input():
                joined = scheduler.join(job, pictures)
                study.complete(joined)
                study.write_tables(joined, job.input, output)
            measured.append(joined)
        except InputError as error:
            scheduler.abandon(job)
            # If no picture of it could be measured, their own errors already say why.
            if not (joined and pictures):
                failures.append((recording.path, str(error)))
        left_out += dict.fromkeys(pictures)
    # If all fail with the same message, the fault is in an option, so it is reported once and as it is.
    if not measured and len({message for _, message in failures}) == 1:
        return measured, [failures[0][1], *left_out]
    return measured, [
        *(text if f"{path}" in text else f"{path}: {text}" for path, text in failures),
        *left_out,
    ]


def _summarise(
    study: Study, measured: list[Measured], errors: list[str], passed_over: list[str], output: Output
) -> Analysis:
    recordings = [recording.summary for recording in measured]
    own = study.summarise(measured, not errors, output)
    warnings = [warning for each in (*recordings, own) for warning in each.get("warnings", ())]
    summary = {
        "v": SUMMARY_VERSION,
        "task": study.settings.task,
        "edge_version": version("edge"),
        **(recordings[0] if len(recordings) == 1 else dict.fromkeys(recordings[0])),
        **own,
        "warnings": list(map(printable, [*warnings, *passed_over])),
        "errors": list(map(printable, [*errors, *own.get("errors", ())])),
        "recordings": recordings,
        "settings": {"task": study.settings.task} | study.settings.model_dump(),
        "files": [],
    }
    return Analysis(plain_json(summary))


def _write_summary(summary: Analysis, study: Study, measured: list[Measured], output: Output) -> None:
    # The summary is moved into place last, so that a script may wait for it.
    report_path, summary_path = output.stage("report.html"), output.stage("summary.json")
    summary["files"] = list(output.names)
    report = render_report(summary, study.sections(summary, measured), study.WORDING)
    report_path.write_text(report, encoding="utf-8")
    summary_path.write_text(json.dumps(summary, indent=1, allow_nan=False) + "\n", encoding="utf-8")
