"""Sets up a pipeline's source and task, and plays the one through the other."""

import gc
import math
import signal
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import cast

from edge.calibration import load_calibration
from edge.config import SIMULATOR, is_camera
from edge.errors import InputError
from edge.frames import Footage
from edge.service import link
from edge.service.capture import Capture, ClockedCapture, UnclockedCapture, make_batch
from edge.service.loop import MeasuringLoop
from edge.service.reel import Reel
from edge.service.window import Sizer, SprayWindow
from edge.settings import TaskSettings
from edge.sources.base import Recording
from edge.sources.files import open_recording
from edge.sources.pictures import read_picture
from edge.sources.scenes import demo_scene
from edge.sources.simulator import SimulatedRecording
from edge.sources.watch import FolderWatcher
from edge.tasks.base import Task
from edge.tasks.factory import create_task

# The droplet tracker links over three frames, and needs several such links to find the flow.
_DROPLET_BURST = 8
_POLL_S = 0.25
# Keeps the track numbers of a restarted process clear of those already published.
_TRACKS_A_PROCESS = 10**12


class Player:
    def __init__(self, job: link.Job, reporter: link.Reporter) -> None:
        self._job, self._config, self._reporter = job, job.config, reporter
        self._settings = TaskSettings(**job.config.model_dump(include=set(TaskSettings.model_fields)))
        calibration = self._settings.calibration
        self._boundaries = load_calibration(calibration).class_boundaries if calibration else None
        self._step = 2 if self._settings.pairs else 1
        self._capture: Capture | None = None
        self._interrupted = False
        self._told: set[str] = set()

    def run(self) -> link.Ended:
        source = self._config.source or ""
        if source == SIMULATOR:
            return self._play_simulator()
        if is_camera(source) and not Path(source).is_file() and not Path(source).is_dir():
            # An address may carry a password.
            shown = f"{source.partition('://')[0]}://..." if "://" in source else source
            raise InputError(f"source {shown}: cameras are not supported yet; give a recording or a folder")
        if self._config.watch:
            return self._watch(Path(source))
        with closing(open_recording(Path(source), self._settings.fps)) as recording:
            return self._play(recording, f"replaying {source}")

    def _play_simulator(self) -> link.Ended:
        scene = demo_scene()
        scene = replace(scene, fps=self._settings.fps or scene.fps)
        if not self._settings.calibration:
            self._settings = self._settings.model_copy(
                update={"um_per_px": self._settings.um_per_px or scene.um_per_px}
            )
        return self._play(SimulatedRecording(scene), "measuring a simulated nozzle, not a real spray")

    def _play(self, recording: Recording, doing: str) -> link.Ended:
        job, config, footage = self._job, self._config, recording.footage
        with self._primed(recording, config.loop, may_hold=bool(footage.fps)) as (reel, task):
            loop = self._loop(task, footage)
            reel.skip_to(job.next_frame)
            self._tell_faults(recording)
            start_ns = self._get_ready()
            pace = (
                f"at {footage.fps:g} fps" if footage.fps else "every frame in turn, as it has no frame rate"
            )
            ready = link.Ready(task.backend, f"{doing}: {footage.width}x{footage.height}, {pace}", start_ns)
            capture: Capture
            if footage.fps:
                frames = math.ceil(job.duration_s * footage.fps) if job.duration_s else math.inf
                clock = link.FrameClock(start_ns, footage.fps, min(frames, reel.length))
                burst = _DROPLET_BURST if config.task == "droplets" else 1
                outrun = f"{footage.name} cannot be read at {footage.fps:g} fps, so results lag behind it"
                capture = ClockedCapture(reel, clock, burst, lambda: self._tell(outrun))
                ready = ready._replace(fps=clock.fps, limit=clock.limit)
            else:
                capture = UnclockedCapture(reel, self._end_ns(start_ns))
            self._reporter.send(ready)
            self._measure(loop, capture, config.histogram.period_s)
            loop.report_histogram()
            self._tell_faults(recording)
            failed = reel.error or recording.errors
            return link.Ended(
                capture.frames_in,
                InputError.exit_status if failed else 0,
                str(reel.error) if reel.error else None,
                self._interrupted,
            )

    def _watch(self, folder: Path) -> link.Ended:
        watcher = FolderWatcher(folder)
        backend = self._try_settings()
        start_ns = self._get_ready()
        end_ns = self._end_ns(start_ns)
        self._reporter.send(link.Ready(backend, f"watching {folder} for recordings", start_ns))
        waiting: list[Path] = []
        while not self._interrupted and time.monotonic_ns() < end_ns:
            waiting = waiting or self._poll(watcher)
            if waiting:
                self._measure_recording(waiting.pop(0), end_ns)
            else:
                time.sleep(_POLL_S)
        return link.Ended(interrupted=self._interrupted)

    def _poll(self, watcher: FolderWatcher) -> list[Path]:
        complete = []
        try:
            complete = watcher.poll()
        except InputError as error:
            # A share that has dropped out may come back.
            self._tell(str(error), is_error=True)
        self._reporter.send(link.Idle())
        return complete

    def _measure_recording(self, path: Path, end_ns: float) -> None:
        try:
            opening = link.Opening(str(path), path.stat().st_mtime_ns)
        except OSError as error:
            self._reporter.send(link.Notice(f"{path}: {error.strerror}", is_error=True))
            return
        if opening in self._job.finished:
            return
        self._reporter.send(opening)
        self._told.clear()
        try:
            with (
                closing(open_recording(path, self._settings.fps)) as recording,
                self._primed(recording, loop=False, may_hold=False) as (reel, task),
            ):
                loop = self._loop(task, recording.footage, path.name)
                self._measure(loop, UnclockedCapture(reel, end_ns), math.inf)
                self._tell_faults(recording)
                if reel.error:
                    raise reel.error
                loop.report_histogram()
        except InputError as error:
            self._tell(str(error) if path.name in str(error) else f"{path}: {error}", is_error=True)
        self._reporter.send(link.Closed())

    def _try_settings(self) -> str:
        """Finds a bad model or mask now, not when the first recording comes. Gives the back end."""
        if self._settings.mask:
            read_picture(self._settings.mask)
        any_size = self._settings.model_copy(update=dict.fromkeys(("calibration", "roi", "mask")))
        with closing(create_task(any_size, Footage("trial", 640, 480, any_size.fps))) as task:
            return task.backend

    @contextmanager
    def _primed(self, recording: Recording, loop: bool, may_hold: bool) -> Iterator[tuple[Reel, Task]]:
        with (
            closing(create_task(self._settings, recording.footage)) as task,
            closing(Reel(recording, loop, self._step, may_hold)) as reel,
        ):
            task.prime(make_batch(reel.first_frames, 0, time.monotonic_ns(), recording.footage.fps))
            reel.first_frames = []
            yield reel, task

    def _loop(self, task: Task, footage: Footage, recording: str | None = None) -> MeasuringLoop:
        window = None
        if self._config.task == "droplets":
            window = SprayWindow(
                cast(Sizer, task), footage, self._config.histogram, self._boundaries, recording
            )
        return MeasuringLoop(task, window, self._reporter, self._job.restarts * _TRACKS_A_PROCESS)

    def _get_ready(self) -> int:
        """Gives the time at which playing starts, or started before a restart."""
        signal.signal(signal.SIGTERM, self._interrupt)
        # A full collection would walk every object that the imports made, for tens of milliseconds.
        gc.collect()
        gc.freeze()
        return self._job.start_ns or time.monotonic_ns()

    def _end_ns(self, start_ns: int) -> float:
        return start_ns + (self._job.duration_s or math.inf) * 1e9

    def _measure(self, loop: MeasuringLoop, capture: Capture, period_s: float) -> None:
        self._capture = capture
        if self._interrupted:
            capture.stop()
        loop.run(capture, period_s)

    def _interrupt(self, *_: object) -> None:
        self._interrupted = True
        if self._capture:
            self._capture.stop()

    def _tell_faults(self, recording: Recording) -> None:
        for warning in recording.warnings:
            self._tell(warning)
        for error in recording.errors:
            self._tell(str(error), is_error=True)

    def _tell(self, text: str, is_error: bool = False) -> None:
        if text not in self._told:
            self._told.add(text)
            self._reporter.send(link.Notice(text, is_error))
