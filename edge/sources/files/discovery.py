"""Finds the recordings among files and folders, and opens each with its reader."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from edge.errors import InputError
from edge.sources.files.base import CaptureRate, FileRecording, reading
from edge.sources.files.decoding import HEIF_SUFFIXES, PDF_SUFFIX, PICTURE_SUFFIXES, TIFF_SUFFIXES, pages_of
from edge.sources.files.folders import (
    PassedOver,
    is_alike,
    is_numbered,
    list_folder,
    numbered_series,
    results_in,
)
from edge.sources.files.numbering import in_order
from edge.sources.files.pictures import PictureRecording, natural_key

VIDEO_SUFFIXES = {".avi", ".mp4", ".mov", ".m4v", ".mkv", ".webm", ".mpg", ".mpeg", ".wmv", ".mts", ".ts"}
# A camera's header, saved beside its pixels under the same name.
HEADER_SUFFIXES = (".cihx", ".cih", ".chd")
_RECORDING_SUFFIXES = {".npy", ".cine", ".mraw", ".seq", PDF_SUFFIX, *VIDEO_SUFFIXES}
_KINDS_READ = ".npy, .cine, .cih, .cihx, .mraw, .seq, TIFF, PDF scans, video and pictures"
HIDDEN = "hidden, as the name starts with a dot"
_RESULTS = "written by edge"
_STRAY = "not in the numbered sequence; name them apart to measure them"
_SNAPSHOT = "loose pictures among recordings; name them to measure them"
# Hidden files that edge, and macOS, leave in any folder.
_BOOKKEEPING = (".edge-", ".unfinished-", "._", ".DS_Store")
# So few pictures with no number, among recordings, are photos of the rig or previews.
_MAX_SNAPSHOTS = 2


class Found(NamedTuple):
    """A recording that is not yet opened: a file, or some pictures of a folder."""

    path: Path
    pictures: Sequence[Path] = ()

    def open(self, fps: float | None = None, search: "FolderSearch | None" = None) -> FileRecording:
        if self.pictures:
            return _open_pictures(list(self.pictures), fps, self.path)
        return open_recording(self.path, fps, search)


class Contents(NamedTuple):
    pictures: list[Path]
    # Those of the pictures that are not strays.
    series: list[Path]
    recordings: list[Path]
    folders: list[Path]
    passed_over: PassedOver


class SearchRules(NamedTuple):
    # Whether an option makes pictures a sequence.
    is_timed: bool = False
    # Whether the task mostly measures sequences, so that a picture unlike the others is a stray.
    expects_motion: bool = False
    # The files that options name, such as a mask or a sheet.
    used: Sequence[Path] = ()
    # Whether a TIFF's pages are unrelated stills, unless they have a frame rate.
    pages_are_stills: bool = False


class FolderSearch:
    """Finds the recordings at any depth of a folder, and keeps the reason for all that it passes over."""

    def __init__(self, rules: SearchRules | None = None) -> None:
        self._is_timed, self._expects_motion, used, self.pages_are_stills = rules or SearchRules()
        self._expects_motion |= self._is_timed
        self._used = {path.resolve() for path in used}
        self.passed_over = PassedOver()

    def find(self, folder: Path) -> list[Found]:
        """A folder's own pictures come first, then its other recordings, then its sub-folders'."""
        return self._find(folder, folder, {folder.resolve()})

    def without_results(self, paths: Sequence[Path]) -> list[Path]:
        """A shell's `*` also names the results of an earlier run."""
        results = {folder: results_in(folder, folder) for folder in {path.parent for path in paths}}
        ours = [path for path in paths if path.name in results[path.parent]]
        self.passed_over.add((path for path in ours if not (path.is_dir() and self.find(path))), _RESULTS)
        return [path for path in paths if self.passed_over.get(path) != _RESULTS]

    def series(self, pictures: list[Path], headers: Sequence[Path] = ()) -> list[Path]:
        """The pictures that make up one recording."""
        series = numbered_series(pictures)
        if self._is_timed or (series and any(series[0].name.startswith(header.stem) for header in headers)):
            return series
        if self._expects_motion and len(series) < len(pictures):
            return [path for path in pictures if is_numbered(path) or is_alike(path, series[0])]
        return pictures

    def pass_over_strays(self, pictures: list[Path], series: list[Path]) -> None:
        if len(series) < len(pictures):
            members = set(series)
            self.passed_over.add((path for path in pictures if path not in members), _STRAY)

    def strays(self) -> list[Path]:
        """The pictures that were passed over only for being unlike the rest."""
        return [path for path, reason in self.passed_over.items() if reason in (_STRAY, _SNAPSHOT)]

    def _find(self, folder: Path, root: Path, seen: set[Path]) -> list[Found]:
        contents = self._contents(folder, root)
        self.passed_over.update(contents.passed_over)
        found = list(map(Found, contents.recordings))
        for inner in contents.folders:
            real, top = inner.resolve(), root.resolve()
            if real in seen or (
                inner.is_symlink() and (real.is_relative_to(top) or top.is_relative_to(real))
            ):
                self.passed_over[inner] = "a link that leads back to what is searched"
                continue
            seen.add(real)
            try:
                found += self._find(inner, root, seen)
            except InputError as error:
                self.passed_over[inner] = str(error).removeprefix(f"{inner}: ")
        return self._picture_recordings(folder, contents, bool(found)) + found

    def _picture_recordings(self, folder: Path, contents: Contents, has_others: bool) -> list[Found]:
        pictures = contents.pictures
        are_snapshots = len(pictures) <= _MAX_SNAPSHOTS and not any(map(is_numbered, pictures))
        if self._expects_motion and has_others and are_snapshots:
            self.passed_over.add(pictures, _SNAPSHOT)
            return []
        self.pass_over_strays(pictures, contents.series)
        return [Found(folder, contents.series)] if pictures else []

    def _contents(self, folder: Path, root: Path) -> Contents:
        contents, headers = Contents([], [], [], [], PassedOver()), []
        entries, results, real = list_folder(folder, hidden=True), results_in(folder, root), folder.resolve()
        used = {path.name for path in self._used if path.parent == real}
        converted = {path.stem for path in entries if path.suffix.lower() in PICTURE_SUFFIXES - HEIF_SUFFIXES}
        with reading(folder, "a folder"):
            for path in entries:
                if path.name in used or path.name.startswith(_BOOKKEEPING):
                    continue
                if path.name.startswith("."):
                    contents.passed_over[path] = HIDDEN
                elif path.is_dir():
                    contents.folders.append(path)
                elif path.name in results:
                    contents.passed_over[path] = _RESULTS
                elif path.suffix.lower() in HEIF_SUFFIXES and path.stem in converted:
                    contents.passed_over[path] = "a converted copy of the same name is measured"
                elif _is_text_document(path):
                    contents.passed_over[path] = "a PDF that is not a scan"
                elif self._is_picture(path):
                    contents.pictures.append(path)
                elif is_footage(path):
                    contents.recordings.append(path)
                elif path.suffix.lower() in HEADER_SUFFIXES:
                    headers.append(path)
                else:
                    contents.passed_over[path] = "not a kind of recording that edge reads"
        names = [path.name for path in (*contents.recordings, *contents.pictures)]
        lone = (path for path in headers if not any(name.startswith(path.stem) for name in names))
        contents.passed_over.add(lone, "a header whose pixels are missing")
        return contents._replace(series=self.series(contents.pictures, headers))

    def _is_picture(self, path: Path) -> bool:
        return is_picture(path)


def find_recordings(paths: Sequence[Path], search: FolderSearch) -> tuple[list[Found], list[InputError]]:
    """The recordings that a command line names, and the inputs that hold none.

    Pictures given together are one recording. A folder stands for every recording in it.
    """
    errors: list[InputError] = []
    # Keyed by the pixel file, so that a header and its .mraw count once.
    found: dict[Path, Found] = {}
    pictures: dict[Path, Path] = {}
    for given in search.without_results(paths):
        try:
            _check_readable(given)
            if is_picture(given):
                pictures[given.absolute()] = given
            else:
                for each in _recordings_in(given, search) if given.is_dir() else [Found(given)]:
                    found.setdefault(_pixel_source(each.path).absolute(), each)
        except InputError as error:
            errors.append(error)
    picture_folders = {picture.parent for picture in pictures}
    # A header given along with its own pictures adds nothing.
    recordings = [each for pixels, each in found.items() if each.pictures or pixels not in picture_folders]
    if loose := sorted(pictures, key=natural_key):
        series = search.series(loose, [path for path in paths if path.suffix.lower() in HEADER_SUFFIXES])
        search.pass_over_strays(loose, series)
        recordings.append(Found(Path(os.path.commonpath(series)), series if len(series) > 1 else ()))
    # What a folder's search passed over may also have been named.
    for each in recordings:
        for path in each.pictures or [each.path]:
            search.passed_over.pop(pictures.get(path, path), None)
    return recordings, errors


def open_recordings(
    paths: Sequence[Path], fps: float | None = None, search: FolderSearch | None = None
) -> tuple[list[FileRecording], list[InputError]]:
    """What `find_recordings` finds, and the inputs that cannot be opened."""
    search = search or FolderSearch(SearchRules(bool(fps)))
    found, errors = find_recordings(paths, search)
    recordings = []
    for each in found:
        try:
            recordings.append(each.open(fps, search))
        except InputError as error:
            errors.append(error)
    return recordings, errors


def open_recording(path: Path, fps: float | None = None, search: FolderSearch | None = None) -> FileRecording:
    """One file, or one folder of pictures. `fps` overrides the file's own rate."""
    _check_readable(path)
    pixels = _pixel_source(path)
    if is_picture(pixels):
        return _open_pictures([pixels], fps)
    if not pixels.is_dir():
        recording = _with_fps(_open_file(pixels, path.name), fps)
        if pixels.suffix.lower() in TIFF_SUFFIXES:
            return _as_pages(recording, bool(search and search.pages_are_stills))
        return recording
    search = search or FolderSearch(SearchRules(bool(fps)))
    first, *others = _recordings_in(pixels, search)
    if others and first.path != pixels:
        raise InputError(f"{path}: it holds {1 + len(others)} recordings; name one of them")
    search.passed_over.add((each.path for each in others), "only the folder's own pictures are taken")
    recording = first.open(fps, search)
    recording.warnings += search.passed_over.lines()
    return recording


def is_picture(path: Path) -> bool:
    suffix = path.suffix.lower()
    if suffix not in PICTURE_SUFFIXES or path.is_dir():
        return False
    if suffix in TIFF_SUFFIXES:
        from edge.sources.files.tiff import is_stack

        return not is_stack(path)
    return True


def header_beside(path: Path) -> Path | None:
    return _sibling(path, HEADER_SUFFIXES)


def _sibling(path: Path, suffixes: Sequence[str]) -> Path | None:
    spellings = (path.with_suffix(spelling) for suffix in suffixes for spelling in (suffix, suffix.upper()))
    return next((sibling for sibling in spellings if sibling.is_file()), None)


def _check_readable(path: Path) -> None:
    with reading(path, "a recording"):
        if not path.exists():
            raise InputError(f"{path}: no such file or folder")
        if not (path.is_dir() or path.is_file()):
            raise InputError(f"{path}: it is not an ordinary file or folder")
        if path.is_file() and not path.stat().st_size:
            raise InputError(f"{path}: the file is empty")


def _recordings_in(folder: Path, search: FolderSearch) -> list[Found]:
    if not (found := search.find(folder)):
        raise InputError(f"{folder}: it holds no pictures or recordings to measure; edge reads {_KINDS_READ}")
    return found


def _is_text_document(path: Path) -> bool:
    if path.suffix.lower() != PDF_SUFFIX:
        return False
    from edge.sources.files.pdf import is_text_document

    return is_text_document(path)


def is_footage(path: Path) -> bool:
    return path.suffix.lower() in _RECORDING_SUFFIXES | PICTURE_SUFFIXES and path.is_file()


def _pixel_source(path: Path) -> Path:
    """The pixel file or picture folder that a header describes; any other path is returned as it is."""
    if path.suffix.lower() not in HEADER_SUFFIXES or path.is_dir():
        return path
    pixels = _sibling(path, (".mraw", ".avi", ".mp4", ".mov", ".wmv", ".tif", ".tiff"))
    if pixels:
        return pixels
    if any(entry.name.startswith(path.stem) and is_picture(entry) for entry in list_folder(path.parent)):
        return path.parent
    raise InputError(f"{path}: its pixels are missing: there is no {path.stem}.mraw beside it")


def _open_file(path: Path, name: str) -> FileRecording:
    # Each reader is imported when it is needed, as some are slow to load.
    suffix, header = path.suffix.lower(), header_beside(path)
    recording: FileRecording
    if suffix == ".npy":
        from edge.sources.files.npy import NpyRecording

        return NpyRecording(path)
    if suffix == PDF_SUFFIX:
        return PictureRecording(path, pages_of(path), None)
    if suffix == ".cine":
        from edge.sources.files.phantom import CineRecording

        return CineRecording(path)
    if suffix == ".seq":
        from edge.sources.files.norpix import SeqRecording

        return SeqRecording(path)
    if suffix == ".mraw":
        from edge.sources.files.photron import MrawRecording

        if header is None:
            raise InputError(f"{path}: its header is missing: there is no {path.stem}.cihx or .cih beside it")
        return MrawRecording(path, header, name)
    if suffix in TIFF_SUFFIXES:
        from edge.sources.files.tiff import TiffRecording

        recording = TiffRecording(path)
    elif suffix in VIDEO_SUFFIXES:
        from edge.sources.files.video import VideoRecording

        recording = VideoRecording(path)
    else:
        raise InputError(f"{path}: it is not a kind of recording that edge reads: {_KINDS_READ}")
    if header:
        recording.set_rate(_read_rate(header))
    return recording


def _as_pages(stack: FileRecording, pages_are_stills: bool) -> FileRecording:
    """A TIFF with no frame rate is stills where the task expects them, or where its pages differ in size."""
    from edge.sources.files.tiff import TiffRecording

    assert isinstance(stack, TiffRecording)
    if stack.footage.fps or stack.has_channels or not (pages_are_stills or stack.pages_differ):
        return stack
    pages = PictureRecording(stack.path, pages_of(stack.path), None)
    pages.warnings = stack.warnings if stack.truncated else []
    return pages


def _open_pictures(paths: list[Path], fps: float | None, folder: Path | None = None) -> FileRecording:
    name = folder.resolve() if folder else paths[0]
    # Camera software numbers an export's pictures after its header's name.
    headers = [path for path in list_folder(name) if path.suffix.lower() in HEADER_SUFFIXES] if folder else []
    header = next((h for h in headers if all(path.name.startswith(h.stem) for path in paths)), None)
    rate = _read_rate(header) if header else None
    recording = PictureRecording(name, in_order(paths), fps or (rate.fps or None if rate else None))
    if rate:
        recording.set_rate(rate)
    return _with_fps(recording, fps)


def _read_rate(header: Path) -> CaptureRate:
    from edge.sources.files import phantom, photron

    return (phantom if header.suffix.lower() == ".chd" else photron).read_rate(header)


def _with_fps(recording: FileRecording, fps: float | None) -> FileRecording:
    if fps:
        recording.override_rate(fps)
    return recording
