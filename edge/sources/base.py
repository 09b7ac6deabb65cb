"""The interface of a recording, whether read from files or simulated."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, Literal, Protocol

from edge.core.frames import Footage, Frame
from edge.errors import InputError
from edge.sources.files.timeline import Timeline


class Recording(Protocol):
    footage: Footage
    origin: Literal["replay", "simulated"]
    # Which of its frames are measured, and their numbers and times.
    timeline: Timeline
    # Whether whoever reads it must watch for repeated frames.
    may_repeat: bool
    # None when unknown or endless.
    frame_count: int | None
    # Faults that did not stop the reading, such as a truncated end. Complete once `frames` is exhausted.
    warnings: list[str]
    # Stills that could not be read and were left out. Complete once `frames` is exhausted.
    errors: list[InputError]

    def frames(self) -> Iterator[Frame]:
        """Every frame from the first, afresh on each call.

        Each row of a frame is contiguous. A frame may be read-only, and stays valid while it is referenced.
        """

    def frame_name(self, number: int) -> str:
        """The name of the file that holds this frame."""

    def close(self) -> None: ...


class LiveSource(ABC):
    """A recording that is made as it plays, and so can answer to the control socket."""

    @abstractmethod
    def start(self, start_ns: int) -> None:
        """Takes the time of frame 0."""

    @abstractmethod
    def skip_to(self, number: int) -> int:
        """Gives how many frames before this one will now never be made."""

    @abstractmethod
    def control(self, name: str, value: Any, t_ns: int) -> None:
        """Takes one field of a control request. Called from another thread."""
