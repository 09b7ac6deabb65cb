"""Regroups or compares finished results from their summaries alone."""

import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from edge.core.manifest import read_manifest
from edge.core.settings import option_name
from edge.core.spreadsheet import heading_key
from edge.errors import InputError
from edge.offline.conditions import labels_of
from edge.offline.labels import StudySheet
from edge.offline.names import Names, absolute
from edge.reporting.summary import SUMMARY_VERSION, plain_json, printable
from edge.reporting.words import Entry
from edge.sources.files.discovery import FolderSearch
from edge.sources.files.pages import split_page
from edge.tasks.study import Study

_AGAIN = "repeat the command that measured them, which measures again only what has changed"


def summaries_among(paths: Sequence[Path]) -> list[Path]:
    """Where every path is a summary, or a folder of results with no footage, their summaries. Else none."""
    summaries = {}
    for path in paths:
        if path.suffix.lower() == ".json":
            summaries[absolute(path)] = path
        elif any(each.startswith("analyze") for each in read_manifest(path)) and not FolderSearch().find(
            path
        ):
            summaries[absolute(path / "summary.json")] = path / "summary.json"
        else:
            return []
    return list(summaries.values())


def read_results(paths: list[Path], study: Study, sheet: StudySheet) -> Entry:
    """The results of all the summaries as `compared`, with their `not_measured` rows and `warnings`."""
    for name in study.options.model_fields_set:
        raise InputError(f"{option_name(name)} does not apply to finished results; {_AGAIN}")
    places = [
        absolute(path.parent if path.name == "summary.json" else path.with_suffix("")) for path in paths
    ]
    root = os.path.commonpath([place.parent for place in places])
    results, absent, warnings = [], [], list[str]()
    # By key, the first spelling of each heading.
    headings = {heading_key(heading): heading for heading in sheet.headings}
    for path, place in zip(paths, places, strict=True):
        summary, name = _read_summary(path, study), printable(str(place.relative_to(root)))
        warnings += (f"{name} lacks {error}" for error in summary["errors"])
        for row in (*summary["compared"], *summary["not_measured"]):
            if not row.get("outcome"):
                results.append((place / row["source"], row))
                row["own_settings"] = summary["settings"] | row.get("own_settings", {})
            elif not sheet.path:
                absent.append(row)
            labels = row.get("labels") or labels_of(row.get("conditions") or {})
            row["labels"] = {headings.setdefault(heading_key(each), each): labels[each] for each in labels}
            if len(paths) > 1:
                row["labels"]["results"] = name
                row["source"] = row["source"] and f"{name}/{row['source']}"
    names = Names({each for path, _ in results for each in _with_folders(split_page(path)[0], root)})
    sheet.locate(names)
    sheet.locate(names, may_have_moved=True)
    sheet.check_some_are_located()
    for path, row in results:
        _check_settings(row["source"], row["own_settings"], sheet.settings_of(split_page(path)[0]))
    absent += sheet.label(results)
    return {"compared": [row for _, row in results], "not_measured": absent, "warnings": warnings}


def _with_folders(path: Path, root: str) -> list[Path]:
    return [path, *path.parents[: len(path.relative_to(root).parts) - 1]]


def _read_summary(path: Path, study: Study) -> Entry:
    try:
        summary = json.loads(path.read_bytes())
        if summary["v"] > SUMMARY_VERSION:
            raise InputError(f"{path}: a later release of edge wrote it")
        if summary["task"] != study.settings.task:
            raise InputError(f"{path}: these are results of the {summary['task']} task")
        return {
            "compared": summary.get("compared") or study.results_in(summary),
            "not_measured": summary.get("not_measured", []),
            **{key: summary[key] for key in ("errors", "settings")},
        }
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except (ValueError, LookupError, TypeError):
        raise InputError(f"{path}: it is not a summary that edge analyze wrote") from None


def _check_settings(source: str, used: Entry, wanted: Any) -> None:
    """The sheet and options that measured them may be given again, but no others."""
    for name in sorted(wanted.model_fields_set - {"task"}):
        value, earlier = getattr(wanted, name), used.get(name)
        if isinstance(value, Path):
            value, earlier = value.name, Path(earlier or "").name
        if value is not None and plain_json(value) != earlier:
            raise InputError(f"{source} was not measured with {name} {value}; {_AGAIN}")
