"""Reads a TOML file into a settings model, and explains what is wrong with it."""

import difflib
import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, get_args, get_origin

from pydantic import ValidationError

from edge.core.settings import Model, StrictModel
from edge.errors import InputError

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

MAX_CONFIG_BYTES = 1 << 20


def read_config(path: Path, model: type[Model]) -> Model:
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(MAX_CONFIG_BYTES + 1)
        if len(text) > MAX_CONFIG_BYTES:
            raise InputError(f"{path}: too large for a config file")
        # Through JSON, strict mode takes text for a path and a list for a tuple, but never true for 1.
        as_json = json.dumps(tomllib.loads(text), default=str)
        return model.model_validate_json(as_json, strict=True, context={"folder": path.absolute().parent})
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(
            f"{path}: not UTF-8 text; a config is a TOML file saved as UTF-8, and footage goes after --source"
        ) from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path}: not valid TOML: {error}") from None
    except ValidationError as error:
        raise InputError(f"{path}: {'; '.join(_explain(fault, model) for fault in error.errors())}") from None


def _explain(fault: Any, model: type[StrictModel]) -> str:
    key = ".".join(map(str, fault["loc"]))
    if fault["type"] != "extra_forbidden":
        return f"{key}: " * bool(key) + fault["msg"].removeprefix("Value error, ")
    # A key that two tables have is looked for first in the table where it was written.
    here = fault["loc"][-2:-1]
    tables = dict(sorted(_keys(model, ""), key=lambda known: (known[1].rpartition(".")[2],) == here))
    for near in difflib.get_close_matches(fault["loc"][-1], tables, n=1):
        place = f"under [{tables[near]}]" if tables[near] else "at the top"
        return f"unknown key {key} (did you mean {near}, {place}?)"
    return f"unknown key {key}"


def _keys(annotation: Any, table: str) -> Iterator[tuple[str, str]]:
    """Every key within a type, with the TOML table that it goes in."""
    if hasattr(annotation, "model_fields"):
        for name, field in annotation.model_fields.items():
            yield from _keys(field.annotation, f"{table}.{name}".lstrip("."))
            yield name, table
    for part in get_args(annotation):
        yield from _keys(part, table + ".NAME" * (get_origin(annotation) is dict))
