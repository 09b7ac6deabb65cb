"""`edge keys`: makes the key pairs that encrypt the link to a controller."""

import os
import tempfile
from pathlib import Path
from typing import Annotated

import typer

from edge.errors import InputError

_MODES = {".key": 0o644, ".key_secret": 0o600}


def keys(
    names: Annotated[list[str], typer.Argument(metavar="NAME...", help="Such as: daemon controller")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder to write them to.")] = Path(),
) -> None:
    """Make CURVE keys: NAME.key to hand out, and NAME.key_secret to keep. No file is overwritten."""
    import zmq.auth

    names = list(dict.fromkeys(names))
    for path in (out / (name + suffix) for name in names for suffix in _MODES):
        if os.path.lexists(path):
            raise InputError(f"{path}: it exists already, and a key is never overwritten")
    try:
        for name in names:
            # Only its owner can look into this folder, so the secret is never readable by others.
            with tempfile.TemporaryDirectory() as private:
                made = zmq.auth.create_certificates(private, "new")
                for source, (suffix, mode) in zip(made, _MODES.items(), strict=True):
                    _write_new(out / (name + suffix), Path(source).read_bytes(), mode)
    except OSError as error:
        raise InputError(f"{error.filename or out}: {error.strerror}") from None


def _write_new(path: Path, content: bytes, mode: int) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    typer.echo(path)
