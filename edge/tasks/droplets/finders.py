"""Finds drops against a running background, or picture by picture where there is none."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from edge._native.backdrop import Views
from edge._native.patches import Column
from edge.frames import Array, Batch, Frame
from edge.tasks.droplets.found import Found, gather
from edge.tasks.droplets.region import Crop, grey
from edge.tasks.droplets.sight import FEWEST_FRAMES, Known, Sight
from edge.tasks.droplets.survey import FRAMES_A_SURVEY, Survey, Surveyor, teach

Mapper = Callable[..., Iterator[Any]]

_MOST_RELEARNINGS = 8
_FRAMES_A_LESSON = 32
_FRAMES_A_CHECKUP = 1024
# A background that is off by this share of a full shadow over most of the frame is not this frame's.
_MISFIT_LOST = 0.12
_MISFIT_DRIFTING = 0.02
_OVERWHELMED = 0.6


class StillFinder:
    """Every picture stands alone. `survey` takes a whole frame and its sight, and gives a call that measures it."""

    def __init__(
        self,
        survey: Callable[[Frame, Sight], Callable[[], Survey]],
        crop: Callable[[Frame], Crop],
        known: Known,
        run: Mapper,
    ) -> None:
        self._survey, self._crop, self._known, self._run = survey, crop, known, run
        self.sights: list[Sight] = []

    def find(self, batch: Batch) -> Found:
        parts = list(self._run(self._find_in, batch.frames))
        for index, part in enumerate(parts):
            part.drops[:, Column.FRAME] = index
        return Found(
            np.concatenate([part.drops for part in parts]),
            np.concatenate([part.per_area for part in parts]),
            sum((part.seen for part in parts), Counter()),
            min(part.size_classes for part in parts),
            dict(sum((Counter(part.stage_ns) for part in parts), Counter())),
        )

    def _find_in(self, frame: Frame) -> Found:
        picture = grey(frame)
        crop = self._crop(picture)
        picture = crop.of(picture)
        sight = Sight([picture], crop, self._known)
        surveyed = self._survey(frame, sight)
        for _ in range(_MOST_RELEARNINGS):
            survey = surveyed()
            if not teach([sight], [survey]):
                break
        self.sights = [sight]
        clipped = sight.is_clipped(picture, float(survey.covered[0]))
        return gather([survey], [sight], survey.covered < 1, Counter(clipped=int(clipped)))


def alternates(frames: Sequence[Frame]) -> bool:
    """Whether odd and even frames are lit differently, as by two lasers."""
    levels = np.array([frame[::16, ::16].mean() for frame in frames])
    steps = np.diff(levels)[::2]
    return len(steps) >= FEWEST_FRAMES and abs(steps.mean()) > 0.02 * levels.mean() + 4 * steps.std()


class SequenceFinder:
    """A fixed camera. Odd and even frames each have a sight of their own where their light differs."""

    def __init__(self, surveyor: Surveyor, sights: list[Sight], fps: float | None, run: Mapper) -> None:
        self._surveyor, self.sights, self._run = surveyor, sights, run
        # Each pixel is visited 16 times a second, but never so often that a slow drop is taken for dirt.
        interval = int(np.clip((fps or 2000) / 16, 16, 128))
        self._stride, self._bands = max(interval // 32, 1), min(interval, 32)
        self._renewal_gap = max(fps or 2000, 64)
        self._frames = self._brighter = 0
        self._turns = [0] * len(sights)
        self._next_lesson = self._next_checkup = self._next_renewal = 0.0
        self._faults: dict[str, bool] = {}
        self._recent: list[list[Frame]] = [[] for _ in sights]
        self._had_drops = False

    def fits(self, batch: Batch) -> bool:
        """Learns the shadow from the first frames. False if they do not share one background after all."""
        frames, sights = self._cropped(batch)
        if (
            np.median(
                Views(frames, [sight.backdrop for sight in sights]).exposures()[:, 2]
                * sights[0].learner.shadow.depth
            )
            > 0.04
        ):
            return False
        return bool(
            np.median(np.concatenate([survey.covered for survey in self._survey(frames, sights)]))
            < _OVERWHELMED
        )

    def find(self, batch: Batch) -> Found:
        frames, sights = self._cropped(batch)
        surveys = self._survey(frames, sights)
        covered = np.concatenate([survey.covered for survey in surveys])
        gain, noise, misfit = np.concatenate([survey.views.exposures() for survey in surveys]).T
        shadow = self.sights[0].learner
        readable = (covered < _OVERWHELMED) & (gain > 0.2) & (gain < 5)
        # Until the shadow is known its depth is the faintest possible, which makes any misfit look large.
        readable &= misfit < _MISFIT_LOST * (1 if shadow.learned else 3)
        readable &= gain * self.sights[0].level * (shadow.shadow.depth if shadow.learned else 1) > 4 * noise
        if self._frames >= self._next_checkup:
            self._next_checkup = self._frames + _FRAMES_A_CHECKUP
            self._faults = {
                "clipped": sights[-1].is_clipped(frames[-1], float(covered[-1])),
                "fouled": sights[-1].is_fouled(),
            }
        found = gather(
            surveys,
            sights,
            readable,
            Counter({fault: len(frames) * seen for fault, seen in self._faults.items()}),
        )
        self._follow(surveys, batch.numbers, readable, drifting=bool(misfit[-1] > _MISFIT_DRIFTING))
        self._renew_if_lost(frames, batch.numbers, readable)
        self._frames += len(frames)
        return found

    def _cropped(self, batch: Batch) -> tuple[list[Frame], list[Sight]]:
        crop = self.sights[0].crop
        frames = [crop.of(frame) for frame in batch.frames]
        frames = list(self._run(grey, frames) if frames[0].ndim == 3 else map(grey, frames))
        return frames, [self.sights[number % len(self.sights)] for number in batch.numbers.tolist()]

    def _survey(self, frames: list[Frame], sights: list[Sight]) -> list[Survey]:
        parts = [slice(start, start + FRAMES_A_SURVEY) for start in range(0, len(frames), FRAMES_A_SURVEY)]
        for _ in range(_MOST_RELEARNINGS):
            surveys = list(
                self._run(self._surveyor.survey, [frames[p] for p in parts], [sights[p] for p in parts])
            )
            learned = all(sight.learner.learned for sight in self.sights)
            if learned and self._frames < self._next_lesson:
                break
            self._next_lesson = self._frames + _FRAMES_A_LESSON
            if not teach(sights, surveys[:1] if learned else surveys):
                break
        return surveys

    def _follow(self, surveys: list[Survey], numbers: Array, readable: Array, drifting: bool) -> None:
        phases = len(self.sights)
        stride = 1 if drifting else self._stride
        for phase, sight in enumerate(self.sights):
            due = readable & (numbers % phases == phase) & (numbers // phases % stride == 0)
            turns = np.where(due, self._turns[phase] + due.cumsum(), -1)
            self._turns[phase] += int(np.count_nonzero(due))
            for survey, start in zip(surveys, range(0, len(turns), FRAMES_A_SURVEY), strict=True):
                self._brighter += sight.backdrop.follow(
                    survey.views, turns[start : start + FRAMES_A_SURVEY], self._bands
                )

    def _renew_if_lost(self, frames: list[Frame], numbers: Array, readable: Array) -> None:
        """Starts again when the view stays unreadable, or when the first drops are not of the expected kind."""
        self._had_drops |= self.sights[0].learner.learned
        self._brighter = 0 if self._had_drops else max(self._brighter - len(frames) // 16, 0)
        reversed_polarity = self._brighter > 200 and self.sights[0].known.bright is None
        if (readable[-1] and not reversed_polarity) or self._frames < self._next_renewal:
            self._recent = [[] for _ in self.sights]
            return
        for frame, number, fine in zip(frames[-16:], numbers[-16:], readable[-16:], strict=True):
            if reversed_polarity or not fine:
                self._recent[number % len(self.sights)].append(frame.copy())
        if all(len(recent) >= 8 for recent in self._recent):
            bright = not self.sights[0].bright if reversed_polarity else self.sights[0].bright
            # Darkness must not be taken for a rig with bright drops.
            known = self.sights[0].known
            self.sights = [
                Sight(recent, sight.crop, known, bright if self._had_drops or reversed_polarity else None)
                for sight, recent in zip(self.sights, self._recent, strict=True)
            ]
            self._recent, self._brighter = [[] for _ in self.sights], 0
            self._next_renewal, self._next_checkup = self._frames + self._renewal_gap / 4, 0
