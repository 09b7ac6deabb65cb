"""Finds the pairs of files in a user's folder: pictures with masks, or photos with scans."""

import re
from collections import defaultdict
from contextlib import closing
from itertools import islice
from pathlib import Path

import numpy as np

from edge.core.frames import Array
from edge.core.levels import to_bgr8
from edge.errors import InputError
from edge.sources.files.decoding import PDF_SUFFIX, PICTURE_SUFFIXES, read_mask, read_picture
from edge.sources.files.discovery import open_recording
from edge.sources.files.pages import split_page
from edge.sources.files.pictures import natural_key

_ROLE_ENDING = re.compile(r"[-_. ](mask|label|scan|photo)$")


def masked_pictures(folder: Path) -> list[tuple[Path, Path]]:
    """Each picture with its mask: images/a.jpg with masks/a.png or a.jpg.png, or a.jpg with a_mask.png.

    A video's frame goes by a path such as a.mp4/000123, and its mask is masks/a.mp4/000123.png.
    """
    return _pairs(folder, "picture", "mask", "mask|label|annotation")


def scanned_photos(folder: Path) -> list[tuple[Path, Path]]:
    """Each photo with its scan: photos/a.jpg with scans/a.png, or a_photo.jpg with a_scan.png."""
    return _pairs(folder, "photo", "scan", "scan")


def read_masked(picture_path: Path, mask_path: Path) -> tuple[Array, Array]:
    """The picture in 8-bit BGR, and its mask as 0 and 255."""
    picture, mask = read_bgr(picture_path), read_mask(mask_path)
    if mask.shape[:2] != picture.shape[:2]:
        sizes = ["{1}x{0}".format(*pixels.shape) for pixels in (mask, picture)]
        raise InputError(f"{mask_path}: the mask is {sizes[0]}, but {picture_path.name} is {sizes[1]}")
    # A white mask may have soft or compressed edges. In any other, every value but 0 is a label.
    white = np.iinfo(mask.dtype).max
    return picture, (mask > (white // 2 if mask.max() == white else 0)).astype(np.uint8) * 255


def read_bgr(path: Path) -> Array:
    return to_bgr8(_read_frame(path.parent, int(path.name)) if path.parent.is_file() else read_picture(path))


def _read_frame(video: Path, number: int) -> Array:
    with closing(open_recording(video)) as recording:
        timeline = recording.timeline
        index = timeline.count_before_number(number)
        place, count = timeline.place(index), recording.build_index()
        if count and place < count:
            frames = recording.excerpt(place, place + 1).frames()
        else:
            frames = islice(recording.frames(), place, None)
        if timeline.number(index) != number or (frame := next(frames, None)) is None:
            raise InputError(f"{video}: it has no frame {number}, though there is a mask for one")
        return frame.copy()


def _pairs(folder: Path, first: str, second: str, second_words: str) -> list[tuple[Path, Path]]:
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder")
    files: dict[str, list[Path]] = {first: [], second: []}
    marks_second = re.compile(rf"({second_words})[^/]*/|[-_. ]({second_words})\.\w+$")
    everything = sorted(filter(Path.is_file, folder.rglob("*")), key=natural_key)
    for path in everything:
        relative = path.relative_to(folder).as_posix().casefold()
        if path.suffix.lower() in {*PICTURE_SUFFIXES, PDF_SUFFIX} and "/." not in f"/{relative}":
            files[second if marks_second.search(relative) else first].append(path)
    if not files[second]:
        raise InputError(
            f"{folder}: it holds no {second}s; put them in a folder named {second}s, "
            f"or name them like a_{second}.png"
        )
    pairs = _paired_by_whole_name(sorted({*everything} - {*files[second]}), files[second])
    taken = {each for pair in pairs for path in pair for each in (split_page(path)[0], path.parent)}
    found: dict[str, dict[str, Path]] = {first: {}, second: {}}
    for role, paths in files.items():
        for path in (each for each in paths if each not in taken and each.suffix.lower() != PDF_SUFFIX):
            twin = found[role].setdefault(_ROLE_ENDING.sub("", path.stem.casefold()), path)
            if twin != path:
                raise InputError(f"{path}: {twin} has the same name; each {role} needs its own")
    for role, other in ((first, second), (second, first)):
        for name, path in found[role].items():
            if name not in found[other]:
                raise InputError(f"{path}: this {role} has no {other} of the same name")
    return pairs + [(path, found[second][name]) for name, path in found[first].items()]


def _paired_by_whole_name(sources: list[Path], masks: list[Path]) -> list[tuple[Path, Path]]:
    """As `edge analyze --masks` names them: day1/a.jpg has masks/day1/a.jpg.png, and a page a.pdf#2.png."""
    by_name = defaultdict(list)
    for path in sources:
        by_name[path.name].append(path)
    pairs = []
    for mask in masks:
        is_frame = mask.stem.isdecimal()
        source = mask.parent if is_frame else split_page(mask.with_suffix(""))[0]
        # Of pictures with one name, it is the one in the most like-named folders.
        likeness = {path: -len({*path.parts} ^ {*source.parts}) for path in by_name[source.name]}
        if likeness:
            file = max(likeness, key=likeness.__getitem__)
            pairs.append((file / mask.stem if is_frame else file.with_name(mask.stem), mask))
    return pairs
