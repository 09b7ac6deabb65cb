"""Puts summary.json and the report together, from the task's study and the user's sheet."""

import json
from collections.abc import Iterator
from importlib.metadata import version
from itertools import chain
from pathlib import Path

from edge.offline.conditions import labels_of
from edge.offline.group_report import absent_sections, group_lines, group_sections, results_section
from edge.offline.labels import StudySheet
from edge.offline.names import absolute
from edge.offline.opening import Opened
from edge.offline.result import Analysis
from edge.offline.study_tables import study_rows, write_study_tables
from edge.offline.wholes import summarise_wholes
from edge.reporting.output import Output
from edge.reporting.page import render_report
from edge.reporting.summary import SUMMARY_VERSION, plain_json, printable
from edge.reporting.words import Entry, count
from edge.tasks import TASKS
from edge.tasks.study import Measured, Study


def summarise_batch(
    study: Study,
    measured: list[Measured],
    opened: Opened,
    sheet: StudySheet,
    conditions: list[str],
    by: list[str],
    output: Output,
) -> Analysis:
    """`conditions` are those that options gave, which are labels too."""
    results = [each for recording in measured for each in _results(recording, study, conditions)]
    absent = sheet.label(results)
    own = study.summarise(measured)
    rows = study_rows([entry for _, entry in results], absent)
    wholes = summarise_wholes(rows, by, study, not opened.errors, output)
    tables = write_study_tables(rows, wholes["wholes"], by, study.TIDY, output)
    recordings = [recording.summary for recording in measured]
    warnings = [
        warning for each in (*recordings, own, wholes, tables) for warning in each.get("warnings", ())
    ]
    shared = recordings[0] if len(recordings) == 1 else dict.fromkeys(recordings[0])
    warnings = [*sheet.warnings, *warnings, *opened.passed_over]
    errors = [*opened.errors, *sheet.errors, *own.get("errors", ())]
    keys = shared | own | wholes | tables | {"not_measured": absent}
    return _summary(study, keys, warnings, errors, recordings)


def summarise_comparison(
    study: Study, found: Entry, sheet: StudySheet, by: list[str], output: Output
) -> Analysis:
    """`found` is from `read_results`."""
    tables = write_study_tables(
        study_rows(found["compared"], found["not_measured"]), [], by, study.TIDY, output
    )
    warnings = [*sheet.warnings, *found["warnings"], *tables["warnings"]]
    return _summary(study, {"source": None, "wholes": [], **found, **tables}, warnings, sheet.errors, [])


def _results(recording: Measured, study: Study, conditions: list[str]) -> Iterator[tuple[Path, Entry]]:
    """Each with the file that a sheet would name."""
    input = recording.input
    pictures = {name: path for path, name in input.picture_names.items()}
    own = {name: value for name, value in input.settings if value != getattr(study.settings, name)}
    recording.summary["conditions"] = input.conditions
    for name in own.keys() & {"fps", "pairs"}:
        recording.summary["fps_note"] = recording.summary["fps_note"].replace(f"--{name}", "the sheet")
    for entry in study.results_of(recording):
        entry["labels"] = labels_of({name: input.conditions[name] for name in conditions})
        entry |= {"own_settings": own} if own else {}
        yield absolute(pictures.get(entry["source"], input.path)), entry


def _summary(
    study: Study, keys: Entry, warnings: list[str], errors: list[str], recordings: list[Entry]
) -> Analysis:
    summary = {
        "v": SUMMARY_VERSION,
        "task": study.settings.task,
        "edge_version": version("edge"),
        **keys,
        "warnings": list(map(printable, warnings)),
        "errors": list(map(printable, errors)),
        "recordings": recordings,
        "settings": {"task": study.settings.task} | study.settings.model_dump(),
        "files": [],
    }
    return Analysis(plain_json(summary))


def write_summary(summary: Analysis, study: Study, measured: list[Measured], output: Output) -> None:
    # The summary is moved into place last, so that a script may wait for it.
    report_path, summary_path = output.stage("report.html"), output.stage("summary.json")
    summary["files"] = [name for name in output.names if not name.startswith(".")]
    own = (
        study.sections(summary, measured, output.staging)
        if measured
        else [results_section(summary["compared"], study.TIDY)]
    )
    sections = chain(group_sections(summary, study.TIDY), own, absent_sections(summary))
    applying = TASKS[summary["task"]].settings.load().model_fields
    settings = {name: value for name, value in summary["settings"].items() if name in applying}
    settings |= plain_json(study.options.model_dump(exclude_defaults=True))
    report = render_report(summary | {"settings": settings}, sections, study.WORDING)
    report_path.write_text(report, encoding="utf-8")
    summary_path.write_text(json.dumps(summary, indent=1, allow_nan=False) + "\n", encoding="utf-8")


def summary_lines(summary: Entry) -> Iterator[str]:
    """The main figures, for the terminal."""
    study = TASKS[summary["task"]].study.load()
    if "compared" in summary:
        yield f"{count(len(summary['compared']), 'results')}, taken as measured"
    else:
        yield from study.lines(summary)
    yield from group_lines(summary, study.TIDY)
