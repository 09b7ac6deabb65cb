"""A task's part of the supervisor: its alarms, its metrics and its panel on the live page."""

import math
import time
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple

from edge.messages import Alarm, Message
from edge.tasks.panel import Panel

# A metric's name, its labels besides `pipeline`, and its value.
Sample = tuple[str, dict[str, str], float]


class PipelineState(NamedTuple):
    is_running: bool
    fps: float | None
    # Its recording has been played to the end.
    is_finished: bool = False
    # The controller has reported the valve closed, or a duty of 0.
    is_valve_closed: bool = False


class Monitor:
    """It outlives the pipeline's workers. Its module must not import OpenCV or an engine."""

    # By name: the Prometheus type, and the help.
    METRICS: ClassVar[Mapping[str, tuple[str, str]]] = {}

    def __init__(self, config: Any) -> None:
        """Raises InputError if a file that the config names will not do."""
        self.config = config
        self._latest: dict[str, tuple[float, Any]] = {}

    def reconfigure(self, config: Any) -> Sequence[Message]:
        """Gives the messages that a reload causes, such as alarms that are no longer watched for."""
        self.config, self._latest = config, {}
        return ()

    def interrupt(self) -> None:
        """Frames have stopped, as the camera is lost or the worker restarts."""

    def receive(self, message: Message, epoch_ns: int) -> Sequence[Message]:
        """Gives what to publish. `epoch_ns` turns monotonic time into the clock that controllers read."""
        self._latest[message.topic] = (time.monotonic(), message.fields)
        return (message,)

    def samples(self, state: PipelineState) -> Iterable[Sample]:
        """Called at each scrape, from another thread."""
        return ()

    def panel(self, state: PipelineState) -> Panel | None:
        """Called while a page is open, from another thread."""
        return None

    def latest(self, topic: str, max_age_s: float = math.inf) -> Any:
        """The fields of the topic's last message, or None if there is none so fresh."""
        received_s, fields = self._latest.get(topic, (0.0, None))
        return fields if time.monotonic() - received_s <= max_age_s else None

    def final(self, topic: str, state: PipelineState) -> Any:
        """The last message of a recording that has ended, which the page keeps however old it is."""
        return self.latest(topic) if state.is_finished or self.config.watch else None

    def age_s(self, topic: str) -> float:
        return time.monotonic() - self._latest.get(topic, (-math.inf, None))[0]


def unwatched_alarm(name: str) -> Alarm:
    """Clears an alarm that a new config no longer checks."""
    text = "It is no longer watched for."
    return Alarm(alarm=name, active=False, update=False, text=text, value=None, limit=None, spectrum=None)
