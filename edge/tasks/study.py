"""What a task makes of all a batch's recordings together: the summary, the report and a few lines."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Protocol

from edge.core.frames import Footage
from edge.reporting.gallery import ReservoirSample
from edge.reporting.output import Output
from edge.reporting.page import Section, Wording
from edge.reporting.words import Entry
from edge.tasks.inputs import Input
from edge.tasks.results import Results


@dataclass(frozen=True)
class Measured:
    """One recording's finished `Results`, which may come from another process or an earlier run."""

    path: Path
    footage: Footage
    summary: Entry
    kept: dict[str, Any]
    galleries: list[ReservoirSample]


class Stitcher(Protocol):
    """Joins the chunks of one sequence, in order. InputError means that it must be measured whole."""

    # What the chunks so far have learned of the scene. A chunk that does not fit is measured again with it.
    learned: Any

    def __init__(self, input: Input, output: Output) -> None: ...

    def fits(self, kept: dict[str, Any]) -> bool: ...

    def add(self, kept: dict[str, Any], folder: Path) -> None:
        """Writes the chunk's rows, and leaves `kept` ready to be added up."""

    def finish(self) -> None: ...


class Study:
    """Combines the recordings of a batch. It is made first, so that a bad sheet is refused at once."""

    RESULTS: ClassVar[type[Results]]
    WORDING: ClassVar[Wording]

    def __init__(self, settings: Any, options: Any) -> None:
        """`options` is an instance of the spec's `batch_settings`."""
        self.settings, self.options = settings, options

    def inputs(self, paths: list[Path]) -> list[Path]:
        """What to measure, given what the user named."""
        return paths

    def output_patterns(self) -> list[str]:
        """Globs for the files that it may write, besides the TABLES of its RESULTS."""
        return []

    def pieces_are_independent(self, kept: Iterable[dict[str, Any]]) -> bool:
        """From what each piece of a folder of stills has kept. If not, it is measured again, whole."""
        return True

    def complete(self, recording: Measured) -> None:
        """Adds the figures that need the whole recording to its summary, once its pieces are added up.

        An InputError takes the recording out of the results.
        """

    def write_tables(self, recording: Measured, input: Input, output: Output) -> None:
        """Follows `complete`, for rows that need its figures. The recording's SPOOLS are in `output`."""

    def summarise(self, recordings: list[Measured], all_measured: bool, output: Output) -> Entry:
        """Keys for the top level of summary.json. `warnings` and `errors` are added to the others."""
        return {}

    def sections(self, summary: Entry, recordings: list[Measured]) -> Iterable[Section]:
        """The report, from summary.json's content. The settings follow."""
        raise NotImplementedError

    @staticmethod
    def lines(summary: Entry) -> Iterable[str]:
        """The main figures, for the terminal."""
        raise NotImplementedError
