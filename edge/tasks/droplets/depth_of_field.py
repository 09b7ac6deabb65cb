"""Measures the depth of field in millimetres, from a reticle at known distances along the lens's axis."""

import datetime
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path

import numpy as np

from edge.calibration.model import DepthOfField, open_for_update, update_calibration
from edge.core.frames import Array
from edge.errors import InputError
from edge.reporting.summary import printable
from edge.sources.files.discovery import open_recording
from edge.tasks.droplets import focus
from edge.tasks.droplets.reticle import MAX_FRAMES, find_dots
from edge.tasks.droplets.settings import DropletSettings

# Of a clip that is all at one distance.
_FRAMES_PER_DISTANCE = 4
_MIN_DOTS = 3
# Between fewer pictures than this, interpolating would be off by over 2%.
_MIN_PICTURES_IN_SLAB = 4
# Dots count as of one size within this factor. A blur is read on dots of up to this many times the size whose
# limit it is, since on larger ones it is too slight to read well.
_SAME_SIZE_RATIO, _MAX_SIZE_RATIO = 1.2, 4
# On the way out from focus, the blur may fall back by this share of the limit.
_MAX_SETBACK = 0.15


def measure_depth(
    targets: Sequence[Path], distances_mm: Sequence[float] | float, gamma: float | None, calibration: Path
) -> DepthOfField:
    """Also records it in the `calibration` file. `distances_mm` are the pictures', or their step."""
    pictures: list[Array] = []
    for target in targets:
        with closing(open_recording(target)) as recording:
            size = recording.footage.width, recording.footage.height
            if not (um_per_px := open_for_update(calibration, *size).um_per_px or 0):
                raise InputError(f"{calibration}: it holds no scale; measure that first")
            if len(targets) == 1 and recording.estimated_frame_count() > MAX_FRAMES:
                raise InputError(f"{target}: it has over {MAX_FRAMES} pictures; give one for each distance")
            settings = DropletSettings(calibration=calibration, gamma=gamma)
            dots = find_dots(recording, settings, MAX_FRAMES if len(targets) == 1 else _FRAMES_PER_DISTANCE)
        rows = dots.rows
        usable = rows["score"] >= focus.MIN_SIZED_SCORE
        table = np.column_stack([rows["true_px"], rows["blur_px"]])
        own = [rows["frame"] == number for number in range(dots.frames)] if len(targets) == 1 else [usable]
        pictures += [table[usable & each] for each in own]
    z_mm = (
        np.arange(len(pictures)) * distances_mm if isinstance(distances_mm, float) else np.array(distances_mm)
    )
    if len(z_mm) != len(pictures):
        raise InputError(f"--distances-mm: it has {len(z_mm)} numbers, for {len(pictures)} pictures")
    blur_px, depth_mm = _depths(z_mm, pictures, str(targets[0]))
    depth = DepthOfField(
        blur_px=blur_px,
        depth_mm=depth_mm,
        um_per_px=um_per_px,
        gamma=dots.gamma,
        source=printable(targets[0].name),
        date=datetime.date.today().isoformat(),
    )
    update_calibration(calibration, *size, depth=depth)
    return depth


def _depths(z_mm: Array, pictures: list[Array], name: str) -> tuple[list[float], list[float]]:
    """The blur limits that can be measured, and each one's depth. A picture has rows of size and blur."""
    z_mm, index = np.unique(z_mm, return_inverse=True)
    pictures = [
        np.concatenate([pictures[n] for n in np.flatnonzero(index == own)]) for own in range(len(z_mm))
    ]
    sharpness = [
        np.median(dots[:, 1] / dots[:, 0]) if len(dots) >= _MIN_DOTS else np.inf for dots in pictures
    ]
    if not np.isfinite(sharpness).any():
        raise InputError(f"{name}: no picture shows {_MIN_DOTS} dots; film backlit dots of 5 to 60 px")
    sizes_px = pictures[int(np.argmax([len(dots) for dots in pictures]))][:, 0]
    # A size that few dots have is dirt.
    log_sizes = np.sort(np.log(sizes_px))
    peers = log_sizes.searchsorted(log_sizes + 0.1) - log_sizes.searchsorted(log_sizes - 0.1)
    sizes_px = np.exp(log_sizes[peers >= min(_MIN_DOTS, peers.max())])
    found: dict[float, float] = {}
    faults = ["its dots are too large; use some of 5 to 20 px"]
    for limit_px, wanted_px in zip(focus.BLUR_LIMITS_PX, focus.CLASS_EDGES_PX[1:], strict=True):
        # Blur is read with a bias that changes with size, so the dots should be like the drops at this limit.
        size_px = sizes_px[abs(np.log(sizes_px / wanted_px)).argmin()]
        if not 0.7 < size_px / wanted_px < _MAX_SIZE_RATIO:
            continue
        alike = (dots[abs(np.log(dots[:, 0] / size_px)) < np.log(_SAME_SIZE_RATIO), 1] for dots in pictures)
        blurs_px = np.array([np.median(each) if len(each) else np.nan for each in alike])
        depth = _slab_mm(z_mm[~np.isnan(blurs_px)], blurs_px[~np.isnan(blurs_px)], limit_px)
        if isinstance(depth, str):
            faults.append(depth)
        elif depth > max(found.values(), default=0):
            found[round(limit_px, 2)] = round(depth, 4)
    if not found:
        raise InputError(f"{name}: no depth can be measured: {max(reversed(faults), key=faults.count)}")
    return list(found), list(found.values())


def _slab_mm(z_mm: Array, blur_px: Array, limit_px: float) -> float | str:
    """The distance between the places either side of focus where the blur reaches the limit, or why not."""
    sharpest, ends_mm = int(blur_px.argmin()), []
    for outward in (slice(sharpest, None, -1), slice(sharpest, None)):
        rising = np.maximum.accumulate(blur_px[outward])
        if rising[-1] < limit_px:
            return "the dots must grow blurred on both sides of focus; move the target further each way"
        if (np.minimum(rising, limit_px) - blur_px[outward]).max() > _MAX_SETBACK * limit_px:
            return "the blur does not grow steadily from focus; put the pictures and distances in order"
        ends_mm.append(float(np.interp(limit_px, rising, z_mm[outward])))
    if np.count_nonzero(blur_px < limit_px) < _MIN_PICTURES_IN_SLAB:
        return f"under {_MIN_PICTURES_IN_SLAB} pictures are near focus; take smaller steps"
    return ends_mm[1] - ends_mm[0]


def lines(depth: DepthOfField) -> Iterator[str]:
    """For the terminal."""
    yield f"{'drops from':>12}{'blur limit':>13}{'depth of field':>17}"
    for blur_px, depth_mm in zip(depth.blur_px, depth.depth_mm, strict=True):
        size_um = depth.um_per_px * focus.CLASS_EDGES_PX[abs(focus.BLUR_LIMITS_PX - blur_px).argmin()]
        yield f"{size_um:9.0f} µm{blur_px:10.1f} px{depth_mm:14.2f} mm"
