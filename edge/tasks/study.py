"""What a task makes of all a batch's recordings together: the summary, the report and a few lines."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Protocol

from edge.core.frames import Footage
from edge.core.spreadsheet import Column, Sheet, read_sheet
from edge.reporting.gallery import ReservoirSample
from edge.reporting.output import Output
from edge.reporting.page import Section, Wording
from edge.reporting.words import Entry
from edge.tasks.inputs import Input
from edge.tasks.results import Results
from edge.tasks.tidy import TidyTable


@dataclass(frozen=True)
class Measured:
    """One recording's finished `Results`, which may come from another process or an earlier run."""

    input: Input
    summary: Entry
    kept: dict[str, Any]
    galleries: list[ReservoirSample]

    @property
    def path(self) -> Path:
        return self.input.recording.path

    @property
    def footage(self) -> Footage:
        return self.input.recording.footage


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
    TIDY: ClassVar[TidyTable] = TidyTable()
    # Its own name for `--sheet`, with which its own columns must be there.
    SHEET_OPTION: ClassVar[str] = ""
    # The options that only `summarise` and `whole_of` read, so that changing them measures nothing again.
    SUMMARY_OPTIONS: ClassVar[tuple[str, ...]] = ()
    # Whether a row whose file is missing stands for something lost in the field, rather than for a mistake.
    INPUTS_GET_LOST: ClassVar[bool] = False

    def __init__(self, settings: Any, options: Any) -> None:
        """`options` is an instance of the spec's `batch_settings`. Each input has settings of its own."""
        self.settings, self.options = settings, options

    def check_inputs(self, paths: list[Path]) -> None:
        """Takes what the user named, before any of it is opened."""

    def read_sheet(self, path: Path, columns: Mapping[str, Column]) -> Sheet:
        """A study may add columns of its own. A result's `sheet_row` will be the `line` of its row."""
        return read_sheet(path, columns)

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

    def write_tables(self, recording: Measured, output: Output) -> None:
        """Follows `complete`, for rows that need its figures. The recording's SPOOLS are in `output`."""

    def results_of(self, recording: Measured) -> list[Entry]:
        """Those that have a row in the tidy table. Each gets its `labels` before `summarise` is called."""
        return self.results_in({"recordings": [recording.summary]})

    def results_in(self, summary: Entry) -> list[Entry]:
        """The same, from a finished summary.json."""
        return [row for each in summary["recordings"] for row in each.get("pictures") or [each]]

    def summarise(self, recordings: list[Measured]) -> Entry:
        """Keys for the top level of summary.json. `warnings` and `errors` are added to the others.

        It uses only what the recordings hold, since an earlier run may have completed them.
        """
        return {}

    def place_of(self, row: Entry) -> Any:
        """A result's or a lost row's place in a fan, swath or dose series. None if it is in none."""
        return None

    def whole_of(self, rows: list[Entry], all_read: bool) -> Entry | None:
        """Follows `summarise`: what rows with places make up, if they do. It may hold `warnings`."""
        raise NotImplementedError

    def write_whole(self, whole: Entry, number: int, output: Output) -> dict[str, list[Entry]]:
        """Returns the rows of its tables, for labelling. `number` is 0 for the only whole, or else from 1."""
        raise NotImplementedError

    def sections(self, summary: Entry, recordings: list[Measured], folder: Path) -> Iterable[Section]:
        """The report, from summary.json's content and the files in `folder`. The settings follow."""
        raise NotImplementedError

    @staticmethod
    def lines(summary: Entry) -> Iterable[str]:
        """The main figures, for the terminal."""
        raise NotImplementedError
