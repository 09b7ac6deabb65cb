"""The results folder. Files are written in a staging folder, and moved into place only when all are whole."""

import glob
import os
import shutil
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path, PurePath
from tempfile import TemporaryDirectory

from edge.core.atomic import sync
from edge.core.frames import Array
from edge.core.manifest import checksum, read_manifest, unedited_checksum, write_manifest
from edge.core.packing import unpack_file
from edge.errors import InputError
from edge.reporting.table import ColumnKinds, Spool, Table


@contextmanager
def writing_in(folder: Path) -> Iterator[None]:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        yield
    except OSError as error:
        cause = "it is not a folder" if isinstance(error, FileExistsError) else error.strerror
        raise InputError(f"--out {folder}: cannot write there: {cause}") from None


class Output(ExitStack):
    """Leaving the `with` block without a `commit` leaves the folder's files as they were."""

    def __init__(self, folder: Path, staging_parent: Path | None = None) -> None:
        """The hidden staging folder is made in `staging_parent`, or else in `folder`."""
        super().__init__()
        self._folder = folder
        self._tables: dict[str, Table] = {}
        # Relative to the folder, in the order in which they are moved.
        self.names: list[str] = []
        with writing_in(staging_parent or folder):
            hidden = TemporaryDirectory(
                prefix=".unfinished-", dir=staging_parent or folder, ignore_cleanup_errors=True
            )
        self.staging = Path(self.enter_context(hidden))

    def stage(self, name: str) -> Path:
        """Where to write the file that will be `name`."""
        self.names.append(name)
        path = self.staging / name
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def stage_copy(self, name: str, original: Path) -> None:
        path = self.stage(name)
        try:
            path.hardlink_to(original)
        except OSError:  # Memory cards and some shares have no links.
            shutil.copyfile(original, path)

    def open_table(self, name: str, kind: type[Table] = Table) -> None:
        self._tables[name] = kind(self.stage(name))
        self.callback(self._tables[name].close)

    def open_scratch(self, name: str) -> None:
        """An empty spool, in place of any of that name. It is never moved into the folder."""
        if name in self._tables:
            self._tables[name].cut_back_to(0)
        else:
            self.open_table(name, Spool)
            self.names.remove(name)

    def table(self, name: str) -> Table:
        return self._tables[name]

    def spooled(self, name: str) -> Iterator[dict[str, Array]]:
        """The batches of columns written so far to a spool."""
        self._tables[name].flush()
        return unpack_file(self.staging / name)

    def column_kinds(self) -> dict[str, ColumnKinds]:
        return {name: table.kinds for name, table in self._tables.items() if name in self.names}

    @contextmanager
    def rolled_back_on_bad_input(self) -> Iterator[None]:
        """Takes back the rows and files of a recording that fails part of the way through."""
        files = len(self.names)
        sizes = [(table, table.size_bytes) for table in self._tables.values()]
        try:
            yield
        except InputError:
            del self.names[files:]
            for table, size_bytes in sizes:
                table.cut_back_to(size_bytes)
            raise

    def close_tables(self) -> None:
        for table in self._tables.values():
            table.close()

    def commit(self) -> None:
        self.close_tables()
        # Ctrl-C interrupts only the main thread, which then waits: old and new files are never left mixed.
        with ThreadPoolExecutor(1) as mover:
            mover.submit(self._move_into_place).result()

    def _move_into_place(self) -> None:
        for name in self.names:
            target = self._folder / name
            target.parent.mkdir(parents=True, exist_ok=True)
            (self.staging / name).replace(target)


class GuardedOutput(Output):
    """A folder of the user's. Only what the same command wrote there, and nobody has edited, is replaced.

    Whatever else is in the way is refused. Earlier results that this run does not write again are removed.
    """

    def __init__(
        self,
        folder: Path,
        command: str,
        patterns: Iterable[str],
        inputs: Iterable[Path] = (),
        staging_parent: Path | None = None,
    ) -> None:
        """`patterns` are globs for all that may be written, so that a refusal comes before the work."""
        self._folder, self._command, self._patterns = folder, command, list(patterns)
        self._inputs = {path.resolve() for path in inputs}
        with writing_in(folder):
            self._replaceable([])
        super().__init__(folder, staging_parent)

    def _replaceable(self, names: list[str]) -> dict[str, str]:
        """The checksums of the earlier run's files."""
        folder, manifest = self._folder, read_manifest(self._folder)
        earlier = manifest.get(self._command, {})
        matches = (path for pattern in self._patterns for path in sorted(folder.glob(pattern)))
        names = [*names, *earlier, *(str(path.relative_to(folder)) for path in matches if path.is_file())]
        for name in [*self._patterns, *names]:
            self._check_place(name)
        checksums = {}
        for name in dict.fromkeys(name for name in names if os.path.lexists(folder / name)):
            if name in earlier and (found := unedited_checksum(folder, name, earlier[name])):
                checksums[name] = found
                continue
            writer = next((command for command, files in manifest.items() if name in files), None)
            if name in earlier:
                cause = "it has changed since edge wrote it"
            else:
                cause = f"edge {writer} wrote it" if writer else "edge has no record of writing it"
            raise InputError(f"{folder / name} would be lost, and {cause}; move it, or write elsewhere")
        return checksums

    def _check_place(self, name: str) -> None:
        target = self._folder / name
        subfolders = [self._folder / parent for parent in PurePath(name).parents[:-1]]
        if any(path.resolve() in self._inputs for path in (target, *subfolders)):
            raise InputError(f"--out {self._folder}: writing {name} would change an input; choose another")
        if target.is_dir() or any(path.exists() and not path.is_dir() for path in subfolders):
            raise InputError(f"--out {self._folder}: something else is in the way of {name}")

    def _move_into_place(self) -> None:
        # Checked again, since a long run gives time for a file to be edited.
        old, new = self._replaceable(self.names), {}
        for name in self.names:
            sync(self.staging / name)
            new[name] = checksum(self.staging / name)
        # The manifest first admits both old and new files, so a run that dies here can be repeated.
        self._record(old, new)
        for name in old.keys() - new.keys():
            (self._folder / name).unlink()
            for parent in PurePath(name).parents[:-1]:
                with suppress(OSError):
                    (self._folder / parent).rmdir()
        super()._move_into_place()
        if old:
            self._record(new)

    def _record(self, *versions: dict[str, str]) -> None:
        files: dict[str, list[str]] = {}
        for name, digest in (entry for version in versions for entry in version.items()):
            files.setdefault(name, []).append(digest)
        others = {
            command: {name: sums for name, sums in theirs.items() if name not in files}
            for command, theirs in read_manifest(self._folder).items()
        }
        write_manifest(self._folder, others | {self._command: files})


@contextmanager
def guarded_file(path: Path, command: str, inputs: Iterable[Path] = ()) -> Iterator[Path]:
    """Gives a draft of a single file, which takes its place under the rules of `GuardedOutput`."""
    name = path.name
    try:
        with GuardedOutput(path.parent, f"{command} {name}", [glob.escape(name)], inputs) as output:
            yield output.stage(name)
            output.commit()
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {error.strerror}") from error
