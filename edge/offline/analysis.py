"""One batch run, from input files to the results folder."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory, gettempdir
from typing import Any

from edge.core.settings import option_name, with_options
from edge.errors import EdgeError, InputError
from edge.offline.comparison import read_results, summaries_among
from edge.offline.conditions import Conditions
from edge.offline.finished import FinishedRecordings
from edge.offline.groups import choose_headings
from edge.offline.journal import Journal
from edge.offline.labels import StudySheet
from edge.offline.opening import (
    Inputs,
    batch_error,
    open_files,
    open_frames,
    paths_or_frames,
    without_left_out,
)
from edge.offline.piece import Drawings
from edge.offline.plan import MIN_CHUNK_FRAMES, usual_chunk_frames
from edge.offline.result import Analysis, Tables
from edge.offline.scheduler import Progress, RecordingJob, Scheduler
from edge.offline.study_tables import table_names
from edge.offline.summary import summarise_batch, summarise_comparison, write_summary
from edge.offline.workers import LocalWorkers, Workers
from edge.reporting.output import GuardedOutput, Output
from edge.settings import TaskSettings, refuse_others
from edge.tasks import TASKS
from edge.tasks.study import Measured, Study


def analyze(
    inputs: Inputs = (),
    out: str | os.PathLike[str] | None = None,
    settings: TaskSettings | None = None,
    *,
    sheet: str | os.PathLike[str] | None = None,
    group_by: str | Sequence[str] = (),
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
    The results are written to the folder `out`; without it no file is left. Inputs that are themselves
    folders of results are compared, and not measured again.

    Bad inputs are listed under `errors`. If no input is good, InputError is raised, with a line for each,
    and `out` keeps what it had. `resuming` is told how many frames an interrupted run had measured.
    """
    conditions = (conditions or Conditions()).taking(keywords)
    study = _open_study(settings or TaskSettings(), keywords)
    settings = study.settings
    _check_parallelism(settings.task, threads, chunk_frames, scheduler)
    drawings = Drawings(video, masks)
    if masks and not TASKS[settings.task].has_masks:
        raise InputError(f"--masks does not apply to the {settings.task} task; leave it out")
    for name, is_given in (drawings._asdict() | {"scheduler": scheduler}).items():
        if is_given and out is None:
            raise InputError(f"{name} needs a folder to write in; give out")
    study_sheet = _open_sheet(sheet, study)
    named, frames = paths_or_frames(inputs)
    if summaries := summaries_among(named):
        if any(drawings) or conditions.given:
            raise InputError(
                "finished results take only --sheet and --group-by; the other options need the footage"
            )
        return _compare(summaries, out, study, study_sheet, group_by)
    by = choose_headings(group_by, list(dict.fromkeys([*study_sheet.headings, *conditions.given])))
    # A cluster's workers have working folders of their own.
    place: Callable[[Path], Path] = Path.absolute if scheduler else Path
    if frames is None:
        opened = open_files(named, study, study_sheet, conditions, place)
    elif scheduler or study_sheet.path:
        who = "a cluster's workers cannot see" if scheduler else "a sheet cannot name"
        raise InputError(f"{who} frames in memory; save them as .npy")
    else:
        opened = open_frames(frames, study, conditions)
    patterns = [*study.RESULTS.TABLES, *study.output_patterns(), *drawings.patterns()]
    options = study.options.model_dump(exclude=set(study.SUMMARY_OPTIONS))
    batch = [[(each.path, each.settings.model_dump()) for each in opened.inputs], drawings, chunk_frames]
    with ExitStack() as stack:
        folder = place(stack.enter_context(_results_folder(out)))
        journal = stack.enter_context(closing(Journal(folder, batch)))
        output = stack.enter_context(_output(folder, out, study, by, patterns, opened.read, journal.folder))
        for name in study.RESULTS.TABLES:
            output.open_table(name)
        finished = None if out is None else FinishedRecordings(folder, output, study.RESULTS.TABLES)
        # A plain run has nothing to regroup, so it is repeated only to be measured afresh.
        if finished and (study_sheet.path or conditions.given or study.options.model_fields_set):
            finished.load(_command(study))
        with closing(_open_workers(threads, scheduler)) as workers:
            run = Scheduler(study, drawings, journal, workers, output, progress)
            usual = journal.pin_chunk_frames(usual_chunk_frames(opened.inputs, workers.cores, not scheduler))
            added = (run.add(input, chunk_frames or usual) for input in opened.inputs)
            jobs = {run.key(job, [chunk_frames, options]): job for job in added}
            for key, job in jobs.items():
                if not (finished and key in finished):
                    run.start(job)
            if resuming and run.resumed_frames:
                resuming(run.resumed_frames)
            measured, failures = _join_each(run, jobs, study, output, finished)
        if not measured:
            raise batch_error([*opened.errors, *failures])
        opened.errors.extend(without_left_out(failures, study_sheet))
        summary = summarise_batch(study, measured, opened, study_sheet, conditions.given, by, output)
        _finish(summary, study, measured, output, folder, out)
        journal.forget()
    return summary


def _compare(
    summaries: list[Path], out: object, study: Study, sheet: StudySheet, group_by: str | Sequence[str]
) -> Analysis:
    found = read_results(summaries, study, sheet)
    headings = dict.fromkeys(heading for row in found["compared"] for heading in row["labels"])
    by = choose_headings(group_by or ["results"] * (len(summaries) > 1), list(headings))
    read = [*summaries, *filter(None, [sheet.path])]
    with _results_folder(out) as folder, _output(folder, out, study, by, [], read) as output:
        summary = summarise_comparison(study, found, sheet, by, output)
        _finish(summary, study, [], output, folder, out)
    return summary


@contextmanager
def _results_folder(out: Any) -> Iterator[Path]:
    try:
        with ExitStack() as stack:
            yield Path(stack.enter_context(TemporaryDirectory()) if out is None else out)
    except OSError as error:
        where = gettempdir() if out is None else out
        raise EdgeError(f"{where}: the results could not be written: {error.strerror or error}") from error


def _command(study: Study) -> str:
    return f"analyze {study.settings.task}"


def _output(
    folder: Path,
    out: object,
    study: Study,
    by: list[str],
    patterns: list[str],
    read: list[Path],
    staging_parent: Path | None = None,
) -> Output:
    if out is None:
        return Output(folder)
    patterns = [*patterns, *table_names(study.TIDY, by), "report.html", "summary.json"]
    return GuardedOutput(folder, _command(study), patterns, read, staging_parent)


def _finish(
    summary: Analysis, study: Study, measured: list[Measured], output: Output, folder: Path, out: object
) -> None:
    if out is not None:
        write_summary(summary, study, measured, output)
    output.commit()
    summary.tables = Tables(folder, output.column_kinds(), study.RESULTS.TABLES[0], is_temporary=out is None)


def _open_study(settings: TaskSettings, keywords: dict[str, Any]) -> Study:
    settings = with_options(
        settings, {name: keywords.pop(name) for name in keywords.keys() & TaskSettings.model_fields}
    )
    settings.check_they_apply()
    spec = TASKS[settings.task]
    options = {name: value for name, value in keywords.items() if value is not None and value is not False}
    refuse_others(options, spec.batch_settings.load(), settings.task)
    return spec.study.load()(settings, with_options(spec.batch_settings.load()(), options))


def _open_sheet(path: str | os.PathLike[str] | None, study: Study) -> StudySheet:
    own = getattr(study.options, study.SHEET_OPTION, None)
    if own and path:
        raise InputError(f"--sheet and {option_name(study.SHEET_OPTION)} are both given; one sheet holds all")
    return StudySheet(Path(path) if path else own, study)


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
    scheduler: Scheduler,
    jobs: dict[str, RecordingJob],
    study: Study,
    output: Output,
    finished: FinishedRecordings | None,
) -> tuple[list[Measured], list[str]]:
    measured, failures = [], []
    left_out: list[str] = []
    was_joined: set[int] = set()

    def complete(job: RecordingJob, pictures: list[str]) -> Measured:
        joined = scheduler.join(job, pictures)
        was_joined.add(job.place)
        study.complete(joined)
        study.write_tables(joined, output)
        return joined

    for key, job in jobs.items():
        recording = job.input.recording
        pictures = list(map(str, recording.errors))
        measure = partial(complete, job, pictures)
        try:
            with output.rolled_back_on_bad_input():
                joined = finished.take(key, job.input, pictures, measure) if finished else measure()
            measured.append(joined)
        except InputError as error:
            scheduler.abandon(job)
            # If no picture of it could be measured, their own errors already say why.
            if not (job.place in was_joined and pictures):
                failures.append((recording.path, str(error)))
        left_out += dict.fromkeys(pictures)
    # If all fail with the same message, the fault is in an option, so it is reported once and as it is.
    if not measured and len({message for _, message in failures}) == 1:
        return measured, [failures[0][1], *left_out]
    return measured, [
        *(text if f"{path}" in text else f"{path}: {text}" for path, text in failures),
        *left_out,
    ]
