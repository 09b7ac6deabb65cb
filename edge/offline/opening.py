"""From what the user named, on the command line and in the sheet, to open recordings with their settings."""

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from edge.core.frames import Array
from edge.errors import InputError
from edge.offline.conditions import Conditions
from edge.offline.labels import StudySheet
from edge.offline.names import Names, absolute
from edge.sources.arrays import ArrayRecording
from edge.sources.files.discovery import (
    FolderSearch,
    Found,
    SearchRules,
    find_recordings,
    is_footage,
    is_picture,
)
from edge.sources.files.folders import list_folder
from edge.sources.files.pictures import natural_key
from edge.tasks import TASKS
from edge.tasks.inputs import Input, name_inputs, search_rules
from edge.tasks.runner import choose_frames
from edge.tasks.study import Study

Inputs = str | os.PathLike[str] | Iterable[str | os.PathLike[str]] | Array | Iterable[Array]
Place = Callable[[Path], Path]


class Opened(NamedTuple):
    inputs: list[Input]
    # Of those that do not open.
    errors: list[str]
    passed_over: list[str]
    # Every path that must not be written over.
    read: list[Path]


def batch_error(errors: Iterable[InputError | str]) -> InputError:
    """Commands print it as one `error:` line for each."""
    return InputError("\nerror: ".join(map(str, errors)))


def paths_or_frames(inputs: Inputs) -> tuple[list[Path], Any]:
    """The paths and None; or no paths, and the frames."""
    items: Any = [inputs] if isinstance(inputs, str | os.PathLike) else inputs
    if isinstance(items, Sequence | np.ndarray):
        start = items[:1]
    else:
        items = iter(items)
        start = list(islice(items, 1))
        items = chain(start, items)
    if all(isinstance(item, str | os.PathLike) for item in start):
        return list(map(Path, items)), None
    return [], items


def open_frames(frames: Any, study: Study, conditions: Conditions) -> Opened:
    settings = study.settings
    recording = ArrayRecording(frames, settings.fps, TASKS[settings.task].frames_are_consecutive)
    choose_frames(recording, settings)
    [given] = conditions.for_each([recording.path], [], True)
    inputs = name_inputs([Input(recording, recording.path, settings, given)])
    return Opened(inputs, [], [], list(search_rules(settings, study.options).used))


def open_files(
    named: list[Path], study: Study, sheet: StudySheet, conditions: Conditions, place: Place
) -> Opened:
    """`place` gives a path as the workers need it."""
    if named and not sheet.path and all(path.suffix.lower() in (".csv", ".xlsx") for path in named):
        raise InputError(f"{named[0]}: give a sheet of inputs with --sheet")
    rules = search_rules(study.settings, study.options)
    search = FolderSearch(rules := rules._replace(used=[*rules.used, *sheet.files]))
    # A shell's `*` also names the sheet.
    named = [place(path) for path in named if not (sheet.path and absolute(path) == absolute(sheet.path))]
    study.check_inputs(named)
    found, errors = find_recordings(named, search)
    if sheet.path:
        found += _locate_rows(sheet, place(sheet.path).parent, named, found, search)
    given = conditions.for_each([each.path for each in found], named, not errors) if found else []
    parts = [
        (part, own) for each, own in zip(found, given, strict=True) for part in _split(each, sheet, study)
    ]
    inputs, uses = [], Counter[Path]()
    for part, own in sorted(parts, key=lambda each: _first_line(each[0], sheet)):
        first = absolute(part.pictures[0] if part.pictures else part.path)
        rows, settings = sheet.rows_of(first), sheet.settings_of(first)
        is_whole = rows == sheet.rows_of(absolute(part.path)) and not any(r.card or r.page for r in rows)
        if is_whole and all(sheet.is_left_out(absolute(path)) for path in part.pictures or [part.path]):
            continue
        try:
            recording = _in_sequence(part, settings, rules, search).open(settings.fps, search)
        except InputError as error:
            errors.append(error)
            continue
        uses[part.path] += bool(sheet.path)
        if uses[part.path] > 1:
            # One of several parts of a folder, whose rows give different settings.
            recording.footage = replace(
                recording.footage, name=f"{recording.footage.name} ({uses[part.path]})"
            )
        choose_frames(recording, settings)
        files = {name: place(value) for name, value in settings if isinstance(value, Path)}
        own = own | (rows[0].conditions if rows and is_whole else {})
        inputs.append(Input(recording, absolute(part.path), settings.model_copy(update=files), own))
    unopened = without_left_out(map(str, errors), sheet)
    if not inputs:
        lines = [*unopened, *search.passed_over.lines()]
        raise batch_error(
            lines or [f"{sheet.path}: it leaves out every input" if found else "no input was given"]
        )
    read = [path for path in named if path not in search.passed_over]
    read += [*rules.used, *(each.recording.path for each in inputs)]
    return Opened(name_inputs(inputs), unopened, search.passed_over.lines(), read)


def without_left_out(errors: Iterable[str], sheet: StudySheet) -> list[str]:
    """It is no fault if what the sheet excludes cannot be read. An error starts with its file's path."""
    return [error for error in errors if not sheet.is_left_out(absolute(Path(error.partition(": ")[0])))]


def _nameable(found: Iterable[Found], roots: Iterable[Path], sheet: StudySheet) -> dict[Path, Path]:
    """By absolute path: the files that rows may name, and their folders up to the `roots`."""
    files = (path for each in found for path in (each.path, *filter(sheet.may_name, each.pictures)))
    paths = {absolute(path): path for path in files}
    tops = set(map(absolute, roots))
    for folder in {path.parent for path in paths if path not in tops}:
        if not tops.isdisjoint(upwards := [folder, *folder.parents]):
            inner = upwards[: next(at for at, each in enumerate(upwards) if each in tops) + 1]
            paths |= {each: each for each in inner if each not in paths}
    return paths


def _locate_rows(
    sheet: StudySheet, folder: Path, named: list[Path], found: list[Found], search: FolderSearch
) -> list[Found]:
    """Rows are sought among the inputs, and then from the sheet's `folder`. Returns what the latter adds."""
    folders = [folder, *(path for path in named if path.is_dir())]
    roots = {*folders[1:], *(path.parent for path in named if path.is_file())}
    given = (path for path in (*roots, *named) if path in roots or sheet.may_name(path))
    among_inputs = Names({*_nameable(found, roots, sheet), *map(absolute, given)})
    sheet.locate(among_inputs, folders)
    added: list[Path] = []
    if sheet.unlocated:
        places = [each / listing.name for listing in sheet.unlocated for each in folders]
        nearby = {absolute(path): path for path in search.strays()}
        beside = [path for path in list_folder(folder) if is_footage(path)]
        nearby |= {absolute(path): path for path in search.without_results(beside)}
        nearby |= {absolute(path): path for path in filter(_holds_footage, places)}
        added += map(nearby.__getitem__, sheet.locate(Names(nearby), folders))
        sheet.locate(among_inputs, may_have_moved=True)
    if sheet.unlocated and not named:
        deeper = _nameable(FolderSearch().find(folder), [folder], sheet)
        for may_have_moved in (False, True):
            added += map(deeper.__getitem__, sheet.locate(Names(deeper), folders, may_have_moved))
    sheet.check_some_are_located()
    return _not_yet_found(added, found, search) if added else []


def _holds_footage(path: Path) -> bool:
    """A folder with no footage, such as one of results, may have the name of a clip beside it."""
    return bool(FolderSearch().find(path)) if os.path.isdir(path) else os.path.isfile(path)  # noqa: PTH112, PTH113


def _not_yet_found(paths: list[Path], found: list[Found], search: FolderSearch) -> list[Found]:
    """Pictures that lie together are one recording, as in a folder; `_split` parts them again."""
    pictures: dict[Path, list[Path]] = defaultdict(list)
    known = {absolute(path) for each in found for path in each.pictures or [each.path]}
    others = []
    for path in paths:
        for each in search.find(path) if path.is_dir() else [Found(path)]:
            for file in each.pictures or [each.path]:
                if absolute(file) not in known:
                    known.add(absolute(file))
                    search.passed_over.pop(file, None)
                    if each.pictures or is_picture(file):
                        pictures[file.parent].append(file)
                    else:
                        others.append(each)
    return [*others, *(Found(folder, sorted(each, key=natural_key)) for folder, each in pictures.items())]


def _is_timed(settings: Any) -> bool:
    return search_rules(settings).is_timed


def _split(found: Found, sheet: StudySheet, study: Study) -> Iterator[Found]:
    """Pictures stay together as far as they share a row; or, where each has its own results, settings."""
    if not (found.pictures and sheet.path):
        yield found
        return

    @cache
    def part_of(path: Path) -> tuple[Path | None, str]:
        listed, settings = sheet.listed_as(absolute(path)), sheet.settings_of(absolute(path))
        if listed and _is_timed(settings) and not listed.is_dir():
            cause = "a frame rate or pairs make its pictures one sequence; name their folder"
            raise sheet.rows_of(listed)[0].error(cause)
        is_own = _is_timed(settings) or not study.TIDY.has_rows_by_picture
        return listed if is_own else None, settings.model_dump_json()

    parts = defaultdict(list)
    for picture in found.pictures:
        parts[part_of(picture if sheet.may_name(picture) else picture.parent)].append(picture)
    for (listed, _), pictures in parts.items():
        if listed == absolute(pictures[0]):
            yield Found(pictures[0])
        else:
            is_inner = listed and listed.is_relative_to(absolute(found.path))
            yield Found(listed if listed and is_inner else found.path, pictures)


def _in_sequence(found: Found, settings: Any, rules: SearchRules, search: FolderSearch) -> Found:
    """Where only its row makes a folder a sequence, the search has not yet left out its stray pictures."""
    if not found.pictures or rules.is_timed or not _is_timed(settings):
        return found
    series = FolderSearch(search_rules(settings)).series(list(found.pictures))
    search.pass_over_strays(list(found.pictures), series)
    return Found(found.path, series)


def _first_line(found: Found, sheet: StudySheet) -> float:
    rows = sheet.rows_of(absolute(found.pictures[0] if found.pictures else found.path))
    return rows[0].row.line if rows else np.inf
