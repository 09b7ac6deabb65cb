"""Wet area in rendered clips beside two classical methods, drops in real photos, and the frame rate."""

from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

import av
import cv2
import numpy as np

from edge.core.frames import Array, Footage, Frame, FrameBatch
from edge.offline import analyze
from edge.settings import TaskSettings
from edge.sources.files.decoding import read_picture
from edge.sources.imaging import jpeg_round_trip
from edge.sources.leaves.clip import LANDS_AT, BeadClip, LeafClip
from edge.tasks.wetting.batch.results import look_ahead_numbers
from edge.tasks.wetting.segment import WetSegmenter
from edge.tasks.wetting.task import WettingTask
from edge.training.segmenter.evaluation import score_masks
from edge.training.segmenter.folders import masked_pictures, read_bgr, read_masked

from . import wetting_peers
from .command import command_seconds
from .options import Options
from .timing import elapsed_s
from .wetting_films import SHADOWS, PaintedLeaf

FIRST_SEED = 880_000
_FRAMES, _CLIPS = 14, 12
_SHAPE = (384, 512)
FPS, UM_PER_PX = 30, 20

ClipTruth = tuple[list[Frame], Array]


def run(options: Options) -> dict[str, Any]:
    figures = {"mean_area_error_pct_of_peak": accuracy(options), "shadow_clips_read_as_wet": shadows(options)}
    if options.data and not options.quick:
        figures["photos"] = photos(options.data)
    return figures | {"fps_1024x1024": _speed(options)}


def shadows(options: Options, first_seed: int = FIRST_SEED) -> dict[str, str]:
    clips, frames, shape = (1, 6, (128, 128)) if options.quick else (6, 24, (192, 256))
    figures = {}
    for kind in SHADOWS:
        made = (PaintedLeaf(first_seed + index, shape).shadow(kind, frames) for index in range(clips))
        figures[kind] = f"{sum(np.nansum(measure(each)) > 0 for each in made)} of {clips}"
    return figures


def photos(data: Path) -> dict[str, Any]:
    """Each as a still, with no dry frame."""
    pairs = masked_pictures(data / "drops-on-leaves")
    with closing(WetSegmenter(TaskSettings(task="wetting"))) as segmenter:
        ious = [
            score_masks([(segmenter.segment(picture), mask)]).iou
            for picture, mask in (read_masked(*pair) for pair in pairs)
        ]
        dry = [
            100 * np.mean(segmenter.segment(read_bgr(path)) >= 128)
            for path, _ in masked_pictures(data / "leaf-masks")
        ]
    return {
        "IoU of each photo of drops": np.round(ious, 2).tolist(),
        "median IoU": np.median(ious),
        "dry leaves with any wet area": f"{np.count_nonzero(dry)} of {len(dry)}",
        "most wet area on a dry leaf, %": max(dry),
    }


def accuracy(options: Options, first_seed: int = FIRST_SEED) -> dict[str, Any]:
    figures = {}
    for name, made in _clip_groups(options, first_seed).items():
        samples = list(made)
        errors = [error_pct(measure(frames), truth) for frames, truth in samples]
        figures[name] = {
            "clips": len(samples),
            "edge": np.mean(errors),
            "edge, median clip": np.median(errors),
            "edge, worst clip": max(errors),
        }
        if "start wet" in name:
            live = [error_pct(measure(frames, looks_ahead=False), truth) for frames, truth in samples]
            figures[name]["edge, live"] = np.mean(live)
        for peer, recipe in wetting_peers.PEERS.items() if options.peers else ():
            # By clip and by setting.
            table = np.array([error_pct(recipe(frames), truth) for frames, truth in samples])
            figures[name][f"{peer}, best setting"] = table.mean(axis=0).min()
            figures[name][f"{peer}, best setting for each clip"] = table.min(axis=1).mean()
    return figures


def error_pct(area_px: Array, truth_px: Array) -> Any:
    """A frame without an answer counts as dry."""
    return 100 * np.abs(np.nan_to_num(area_px) - truth_px).mean(axis=-1) / truth_px.max()


def measure(frames: list[Frame], looks_ahead: bool = True) -> Array:
    numbers = np.arange(len(frames))
    footage = Footage("simulated", frames[0].shape[1], frames[0].shape[0], FPS)
    with closing(WettingTask(TaskSettings(task="wetting"), footage)) as task:
        if looks_ahead:
            task.look_ahead([frames[number] for number in look_ahead_numbers(len(frames))])
        task.prime(FrameBatch(frames[:1], numbers[:1], numbers[:1]))
        return task.push(FrameBatch(frames, numbers, numbers)).columns["area_px"]


def _clip_groups(options: Options, first_seed: int) -> dict[str, Iterator[ClipTruth]]:
    clips, frames, shape = (1, 6, (128, 128)) if options.quick else (_CLIPS, _FRAMES, _SHAPE)

    def samples(
        group: int, count: int, begin: float = 0, kind: type[LeafClip] = LeafClip, **scene: Any
    ) -> Iterator[ClipTruth]:
        for index in range(count):
            clip = kind(first_seed + 100 * group + index, **{"shape": shape, **scene})
            # Every other clip ends before the leaf has dried.
            pictures, truth = zip(*clip.frames(frames, begin, 0.7 if index % 2 else 1), strict=True)
            yield [jpeg_round_trip(picture, 85) for picture in pictures], np.array(truth)

    def painted(group: int, count: int, begin: int = 0, is_paler: bool = False) -> Iterator[ClipTruth]:
        sizes = np.interp(np.linspace(0, 1, frames), (0.07, 0.075, 0.5, 0.7, 1), (0, 0.35, 1, 1, 0.5))[begin:]
        for index in range(count):
            yield PaintedLeaf(first_seed + 100 * group + index, shape).film(sizes.tolist(), is_paler)

    few, half = max(clips // 3, 1), max(clips // 2, 1)
    groups = {
        "start dry": samples(0, clips),
        "start wet": samples(1, clips, LANDS_AT + 0.03),
        "start dry, 50 px drop in 1024x1024": samples(
            2, 0 if options.quick else 3, shape=(1024, 1024), radius_px=25
        ),
        "start dry, front on a grey sheet": samples(3, few, is_front=True),
        "start dry, paler than the leaf": samples(20, half, is_paler=True),
        "start wet, paler than the leaf": samples(21, half, LANDS_AT + 0.03, is_paler=True),
        "start dry, a clear bead": samples(22, half, kind=BeadClip),
        "start wet, a clear bead": samples(23, half, LANDS_AT + 0.03, BeadClip),
        "start dry, another renderer": painted(24, clips),
        "start wet, another renderer": painted(25, half, 2),
        "start wet, another renderer, paler": painted(26, half, 2, is_paler=True),
    }
    if options.quick:
        del groups["start dry, 50 px drop in 1024x1024"]
    if options.data:
        paths = sorted((options.data / "leaf-masks" / "original_images").iterdir())[first_seed % 7 :: 7][
            : 2 * few
        ]
        groups["start dry, on photographs of real leaves"] = (
            sample
            for group, path in enumerate(paths, 4)
            for sample in samples(group, 1, photograph=_reduced(path, shape))
        )
    return groups


def _reduced(path: Path, shape: tuple[int, int]) -> Array:
    return cv2.resize(read_picture(path), shape[::-1], interpolation=cv2.INTER_AREA)


def write_video(path: Path, frames: Iterable[Frame], fps: int = FPS) -> Path:
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", fps, options={"preset": "veryfast", "crf": "20", "g": "60"})
        for number, frame in enumerate(frames):
            if not number:
                stream.height, stream.width = frame.shape[:2]
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "bgr24")))
        container.mux(stream.encode())
    return path


def repeated(clip: Path, times: int) -> Path:
    """The same video several times over, without encoding it again."""
    path = clip.with_stem(f"{clip.stem}-{times}")
    with av.open(str(clip)) as source, av.open(str(path), "w") as target:
        original = source.streams.video[0]
        stream = target.add_stream_from_template(original)
        for turn in range(times):
            source.seek(0)
            for packet in source.demux(original):
                if packet.pts is not None and packet.dts is not None:
                    shift = turn * (original.duration or 0)
                    packet.pts, packet.dts, packet.stream = packet.pts + shift, packet.dts + shift, stream
                    target.mux(packet)
    return path


def arguments(clip: Path, out: Path) -> tuple[object, ...]:
    return "analyze", "wetting", clip, "--out", out, "--um-per-px", UM_PER_PX


def _speed(options: Options) -> dict[str, float]:
    frames, side_px = (4, 128) if options.quick else (120, 1024)
    scene = LeafClip(FIRST_SEED, (side_px, side_px), 0.2 * side_px)
    short = write_video(options.workdir / "leaf.mp4", (frame for frame, _ in scene.frames(frames)))
    figures = {}
    for clip, count in ((short, frames), (repeated(short, 10), 10 * frames)):
        seconds = command_seconds(*arguments(clip, options.workdir / f"run-{count}"))
        figures[f"edge analyze, {count} frames, start-up included"] = count / seconds
    settings = TaskSettings(task="wetting", um_per_px=UM_PER_PX)
    seconds = elapsed_s(analyze, [short], options.workdir / "api", settings)
    return figures | {f"Python API, {frames} frames": frames / seconds}
