"""The finished pieces of a batch, kept in the results folder until the whole batch is complete."""

import fcntl
import hashlib
import json
import shutil
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

from edge.errors import InputError
from edge.models import MODELS
from edge.offline.piece import PIECE_VERSION, is_finished, stamp
from edge.reporting.output import writing_in

FOLDER = ".edge-resume"


class Journal:
    """A piece's folder is named by a hash of all that its result depends on, so no stale one is reused.

    An empty file PIECE.BATCH marks each batch that needs a piece, since several may share it.
    """

    def __init__(self, out: Path, batch: Any) -> None:
        """`batch` is what tells this command from others that write to `out`."""
        self.folder = out / FOLDER
        self._batch = _hash(batch)
        with writing_in(out):
            self.folder.mkdir(exist_ok=True)
            self._plan_file = (self.folder / "batch.json").open("a+", encoding="utf-8")
        try:
            fcntl.flock(self._plan_file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            self._plan_file.close()
            raise InputError(f"--out {out}: another edge analyze is writing there") from None
        except OSError:
            pass  # Some network file systems have no locks.
        models = {name: stamp(spec.path) for name, spec in MODELS.items()}
        self._program = [PIECE_VERSION, version("edge"), models]
        self._resuming = self._keep_only_finished()

    def key(self, description: Any) -> str:
        return _hash([self._program, description])

    def folder_for(self, description: Any) -> Path:
        folder = self.folder / self.key(description)
        folder.with_suffix(f".{self._batch}").touch()
        return folder

    def pin_chunk_frames(self, frames: int) -> int:
        """A resumed batch keeps its chunk length, even with another number of cores."""
        self._plan_file.seek(0)
        with suppress(ValueError, LookupError, TypeError):
            plan = json.load(self._plan_file)
            if self._resuming and plan["v"] == PIECE_VERSION:
                return int(plan["chunk_frames"])
        self._plan_file.truncate(0)
        json.dump({"v": PIECE_VERSION, "chunk_frames": frames}, self._plan_file)
        self._plan_file.flush()
        return frames

    def forget(self) -> None:
        """Removes the pieces that no other batch needs."""
        for mark in list(self.folder.glob(f"*.{self._batch}")):
            mark.unlink()
        needed = {mark.stem for mark in self.folder.glob("*.*")}
        for folder in self._folders():
            if folder.name not in needed:
                shutil.rmtree(folder, ignore_errors=True)

    def close(self) -> None:
        with self._plan_file:
            if not self._keep_only_finished():
                shutil.rmtree(self.folder, ignore_errors=True)
        # NFS keeps a trace of a file that is removed while it is open.
        with suppress(OSError):
            self.folder.rmdir()

    def _folders(self) -> list[Path]:
        return [path for path in self.folder.glob("*") if path.is_dir()]

    def _keep_only_finished(self) -> bool:
        """Returns whether any piece is left."""
        finished = {folder: is_finished(folder) for folder in self._folders()}
        for folder in finished:
            if not finished[folder]:
                shutil.rmtree(folder, ignore_errors=True)
        return any(finished.values())


def _hash(description: Any) -> str:
    return hashlib.sha256(json.dumps(description, default=str).encode()).hexdigest()[:32]
