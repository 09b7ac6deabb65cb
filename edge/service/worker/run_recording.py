"""Plays a recording, or the simulator, as a camera would give it."""

import math
from contextlib import closing, nullcontext
from pathlib import Path

from edge.errors import InputError
from edge.service import ipc
from edge.service.worker.capture import Capture, ClockedCapture, TimelineClock, UnclockedCapture
from edge.service.worker.worker import Worker
from edge.sources.base import LiveSource, Recording
from edge.sources.files.discovery import FolderSearch, open_recording
from edge.tasks import TASKS
from edge.tasks.inputs import search_rules
from edge.tasks.runner import choose_frames


def play_file(worker: Worker, source: str) -> ipc.Ended:
    search = FolderSearch(search_rules(worker.config))
    with closing(open_recording(Path(source), worker.config.fps, search)) as recording:
        choose_frames(recording, worker.config)
        return _play(worker, recording, f"replaying {source}")


def play_simulator(worker: Worker) -> ipc.Ended:
    simulator = TASKS[worker.config.task].simulator
    assert simulator
    recording, settings = simulator.load()(worker.config)
    worker.config = worker.config.model_copy(update=settings)
    with worker.controlling(recording) if isinstance(recording, LiveSource) else nullcontext():
        return _play(worker, recording, "measuring a simulated nozzle, not a real spray")


def _play(worker: Worker, recording: Recording, doing: str) -> ipc.Ended:
    job = worker.job
    may_hold = bool(recording.footage.frame_rate) and not job.is_trial
    with worker.primed(recording, worker.config.loop, may_hold) as (reader, live):
        if job.is_trial:
            return ipc.Ended()
        footage, fps, timeline = live.footage, live.footage.frame_rate, reader.timeline
        start_ns = worker.begin_playing()
        if isinstance(recording, LiveSource):
            recording.start(start_ns)
        reader.skip_to(timeline.count_before_number(job.next_frame))
        worker.notify_faults(recording)
        pace = f"at {fps:g} fps" if fps else "every frame in turn, as it has no frame rate"
        ready = ipc.Ready(live.task.backend, f"{doing}: {footage.width}x{footage.height}, {pace}", start_ns)
        capture: Capture
        if fps:
            frames = timeline.count_before_time(job.duration_s * fps) if job.duration_s else math.inf
            limit = min(frames, reader.length)
            clock = TimelineClock(start_ns, fps, limit, timeline)
            outrun = f"{footage.name} cannot be read at {fps:g} fps, so results lag behind it"
            capture = ClockedCapture(reader, clock, worker.burst, lambda: worker.notify(outrun))
            capture.on_wait = lambda: worker.reporter.send(ipc.Idle())
            ready = ready._replace(fps=fps, limit=timeline.number(int(limit)) if limit < math.inf else limit)
        else:
            capture = UnclockedCapture(reader, worker.end_ns(start_ns))
        worker.reporter.send(ready)
        worker.measure(live, capture).report_period()
        worker.notify_faults(recording)
        failed = reader.error or recording.errors
        return ipc.Ended(
            capture.frames_in,
            InputError.exit_status if failed else 0,
            str(reader.error) if reader.error else None,
            worker.interrupted,
        )
