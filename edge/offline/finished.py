"""A results folder's finished recordings, so that labelling or grouping them anew measures nothing again."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

from edge.core.frames import Footage
from edge.core.manifest import FINISHED_NAME, read_manifest
from edge.core.packing import pack, unpack_file
from edge.errors import OutOfMemory
from edge.reporting.gallery import ReservoirSample
from edge.reporting.output import Output
from edge.tasks.inputs import Input
from edge.tasks.study import Measured

FINISHED_VERSION = 1


class FinishedRecordings:
    """Each has a record, under a hash of all that its result depends on.

    Its rows and pictures are not kept twice: the record says where in the folder's own files they are.
    """

    def __init__(self, folder: Path, output: Output, tables: Iterable[str]) -> None:
        self._folder, self._output, self._tables = folder, output, list(tables)
        self._earlier: dict[str, dict[str, Any]] = {}
        self._path = output.stage(FINISHED_NAME)
        self._path.touch()

    def __contains__(self, key: str) -> bool:
        return key in self._earlier

    def load(self, command: str) -> None:
        """Reads those of the earlier run. Its files must already be known to be unedited."""
        sums = read_manifest(self._folder).get(command, {})
        # A file has two sums while a run replaces it, and keeps them if that run dies.
        if FINISHED_NAME not in sums or any(len(each) != 1 for each in sums.values()):
            return
        with suppress(OSError):
            for record in unpack_file(self._folder / FINISHED_NAME):
                if record["v"] == FINISHED_VERSION and all(
                    (self._folder / name).is_file() for name in (*record["files"], *record["tables"])
                ):
                    self._earlier[record["key"]] = record

    def take(self, key: str, input: Input, errors: list[str], measure: Callable[[], Measured]) -> Measured:
        """The earlier result, or else that of `measure`. Either writes its rows and adds to `errors`."""
        output, tables = self._output, {name: self._output.table(name) for name in self._tables}
        first_file, starts = len(output.names), {name: table.size_bytes for name, table in tables.items()}
        measured = self._restore(self._earlier.pop(key), input, errors) if key in self else measure()
        # Next time there may be enough memory.
        if input.files() and not any(str(OutOfMemory("")) in error for error in errors):
            record = {
                "v": FINISHED_VERSION,
                "key": key,
                "tables": {
                    name: (each.kinds, starts[name], each.size_bytes) for name, each in tables.items()
                },
                "files": output.names[first_file:],
                "errors": errors,
                "footage": asdict(measured.footage),
                "summary": measured.summary,
                "kept": measured.kept,
                "galleries": [gallery.to_plain() for gallery in measured.galleries],
            }
            with self._path.open("ab") as file:
                file.write(pack(record))
        return measured

    def _restore(self, record: dict[str, Any], input: Input, errors: list[str]) -> Measured:
        for name, (kinds, start, stop) in record["tables"].items():
            self._output.table(name).append(self._folder / name, kinds, start, stop)
        for name in record["files"]:
            self._output.stage_copy(name, self._folder / name)
        errors += record["errors"]
        input.recording.footage = Footage(
            **record["footage"] | {"doubts": tuple(record["footage"]["doubts"])}
        )
        galleries = list(map(ReservoirSample.from_plain, record["galleries"]))
        return Measured(input, record["summary"], record["kept"], galleries)
