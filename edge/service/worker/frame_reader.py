"""A recording's frames by their index in its timeline, from the start again if it is looped."""

import math
import mmap
import os
import queue
import threading
import time
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice, repeat

from edge.core.frames import Frame
from edge.errors import InputError
from edge.sources.base import LiveSource, Recording
from edge.sources.files.base import SKIPPED, FileRecording
from edge.sources.files.mapped import MappedRecording
from edge.sources.files.repeats import mark_repeats
from edge.tasks.base import PRIME_FRAMES

# A clip this small is read once and held, so that it plays at any rate, however slow it is to decode.
_HELD_BYTES = 256 << 20
# A looped clip that is mapped stays in the page cache anyway, and holding it saves mapping it on every lap.
_HELD_MAPPED_BYTES = min(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 2, 8 << 30)
_AHEAD_BYTES = 48 << 20
_AHEAD_FRAMES = 256


class FrameReader:
    """Frames come in groups of `step`, two when they are pairs. A read error ends it and is kept."""

    def __init__(self, recording: Recording, loop: bool, step: int, may_hold: bool) -> None:
        self.position = 0
        self.step = step
        self.error: InputError | None = None
        self._recording, self._loop = recording, loop
        # Counts of frames: decoded, taken, and to be skipped up to.
        self._decoded = self._taken = self._skip_until = 0
        self._next: Frame | None = None
        # Repeats that the timeline does not know of are passed over, like lost frames.
        self.found_repeats = False
        footage = recording.footage
        frames = self._read()
        start = list(islice(frames, step))
        if len(start) < step:
            raise InputError(f"{footage.name}: it holds no {'pair of ' * (step - 1)}frames that can be read")
        frame_bytes = start[0].nbytes
        frames = self._until_error(frames)
        # Only read-only frames are views of the file; converted ones are copies.
        mapped = isinstance(recording, MappedRecording) and not start[0].flags.writeable
        most_held = (_HELD_MAPPED_BYTES if mapped and loop else _HELD_BYTES) // frame_bytes
        hold = may_hold and (recording.frame_count or math.inf) <= most_held
        start += islice(
            frames, most_held if hold else min(PRIME_FRAMES - step, 2 * _HELD_BYTES // frame_bytes)
        )
        self.first_frames = start[:PRIME_FRAMES]
        is_whole = len(start) <= most_held and not (self.error or self.found_repeats)
        self._held = start if hold and is_whole else None
        if mapped and self._held:
            # Touch every page now, or the first lap would wait for the disk.
            for frame in self._held:
                frame.flat[:: mmap.PAGESIZE // frame.itemsize].max()
        self.timeline = (
            replace(recording.timeline, lap=self._lap_frames() or None) if loop else recording.timeline
        )
        self._stream = self._laps(chain(iter(start), frames))
        self._closed = threading.Event()
        # Mapping a frame costs less than handing it from one thread to another.
        if self._held is None and not mapped:
            self._stream = self._read_ahead(self._stream, min(_AHEAD_BYTES // frame_bytes + 1, _AHEAD_FRAMES))

    @property
    def length(self) -> float:
        """How many frames it gives in all, as far as that is known."""
        return math.inf if self._loop else self._frame_count() or math.inf

    def take(self, count: int) -> list[Frame]:
        """The next frames; fewer only at the end, or before frames that were passed over."""
        if self._held is None:
            frames: list[Frame] = []
            while len(frames) < count and (frame := self._peek()) is not None and frame is not SKIPPED:
                frames.append(frame)
                self._next, self._taken = None, self._taken + 1
        elif self._loop:
            lap = self._lap_frames()
            frames = [self._held[(self.position + offset) % lap] for offset in range(count)]
        else:
            frames = self._held[self.position : self.position + count]
        self.position += len(frames)
        return frames

    def skip_to(self, number: int, budget_s: float = math.inf) -> None:
        """Moves on to a frame, or as near as the time allows where frames must be read to be passed."""
        number += -number % self.step
        if self._held is not None:
            self.position = number
            return
        if isinstance(self._recording, LiveSource):
            self.position += self._recording.skip_to(number)
        if self._loop and (lap := self._lap_frames()):
            self.position += (number - self.position) // lap * lap
        deadline_s = time.monotonic() + budget_s
        self._skip_until = self._taken + number - self.position
        while self.position < number and time.monotonic() < deadline_s and self._peek() is not None:
            self._discard()
        self.pass_skipped()

    def pass_skipped(self) -> None:
        """Moves on to the next whole group that was decoded."""
        if self._held is None and (self._skip_until or self._recording.may_repeat):
            while (frame := self._peek()) is SKIPPED or (frame is not None and self.position % self.step):
                self._discard()

    def close(self) -> None:
        self._closed.set()

    def _peek(self) -> Frame | None:
        if self._next is None:
            self._next = next(self._stream, None)
        return self._next

    def _discard(self) -> None:
        self._next, self._taken, self.position = None, self._taken + 1, self.position + 1

    def _read(self) -> Iterator[Frame]:
        recording = self._recording
        if isinstance(recording, FileRecording):
            frames = recording.frames_skipping_late(lambda: self._skip_until - self._decoded)
        else:
            frames = recording.frames()
        frames = self._counted(recording.timeline.select(frames))
        for frame, is_repeat in mark_repeats(frames) if recording.may_repeat else zip(frames, repeat(False)):
            self.found_repeats |= is_repeat
            yield SKIPPED if is_repeat else frame

    def _counted(self, frames: Iterator[Frame]) -> Iterator[Frame]:
        for frame in frames:
            self._decoded += 1
            yield frame

    def _frame_count(self) -> int:
        return self._recording.timeline.count_before_place(self._recording.frame_count or 0)

    def _lap_frames(self) -> int:
        count = len(self._held) if self._held else self._frame_count()
        return count - count % self.step

    def _laps(self, frames: Iterator[Frame]) -> Iterator[Frame]:
        if not self._loop:
            yield from frames
        while self._loop:
            # An odd frame left over would put every later pair out of step.
            for group in zip(*[frames] * self.step, strict=False):
                yield from group
            if self.error:
                return
            frames = self._until_error(self._read())

    def _until_error(self, frames: Iterator[Frame]) -> Iterator[Frame]:
        try:
            yield from frames
        except InputError as error:
            self.error = error

    def _read_ahead(self, frames: Iterator[Frame], depth: int) -> Iterator[Frame]:
        """The same frames, decoded on a thread into a bounded buffer."""
        buffer: queue.Queue[Frame | Exception | None] = queue.Queue(depth)

        def put(item: Frame | Exception | None) -> bool:
            while not self._closed.is_set():
                try:
                    buffer.put(item, timeout=1)
                    return True
                except queue.Full:
                    pass
            return False

        def decode() -> None:
            try:
                all(map(put, chain(frames, [None])))
            except Exception as error:
                put(error)

        def drain() -> Iterator[Frame]:
            while (item := buffer.get()) is not None:
                if isinstance(item, Exception):
                    raise item
                yield item

        threading.Thread(target=decode, name="capture", daemon=True).start()
        return drain()
