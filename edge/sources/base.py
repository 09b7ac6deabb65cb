"""What every recording offers."""

from collections.abc import Iterator
from typing import Literal, Protocol

from edge.frames import Footage, Frame


class Recording(Protocol):
    footage: Footage
    origin: Literal["replay", "simulated"]
    # None when unknown or endless.
    frame_count: int | None
    # Faults that did not stop the reading, such as a truncated end. Complete once `frames` is exhausted.
    warnings: list[str]

    def frames(self) -> Iterator[Frame]:
        """Every frame from the first, afresh on each call. A frame stays valid while it is referenced."""

    def frame_name(self, number: int) -> str:
        """The name of the file that holds this frame."""

    def close(self) -> None: ...
