"""The product runs on a stand-in that has no other names, so checking the stand-in's checks the product's."""

import inspect
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

FOLDER = os.environ.get("EDGE_TENSORRT_BINDINGS")
RELEASES = sorted(Path(FOLDER).iterdir()) if FOLDER else []
WHY = "set EDGE_TENSORRT_BINDINGS to the folder that .ci/tensorrt fills"

# Runs beside the real bindings, and prints the names and signatures that they lack.
LOOK_UP = r"""
import functools, json, re, sys
import tensorrt_bindings

def signatures(function):
    for line in re.findall(r"^(?:\d+\. )?\w+\((.*)\) ->", function.__doc__ or "", re.MULTILINE):
        yield re.findall(r"(?:^|, )(\w+): ", line), line.count(" = ")

for name, parameters in json.load(sys.stdin).items():
    try:
        found = functools.reduce(getattr, name.split("."), tensorrt_bindings)
    except AttributeError:
        print(name)
        continue
    real = list(signatures(found)) if parameters else []
    count = len(parameters or ())
    fits = [names[:count] == parameters and len(names) - optional <= count for names, optional in real]
    if fits and not any(fits):
        print(name, parameters, real)
"""
CONSTRUCTED = ("Builder", "OnnxParser", "Runtime")


def public_names(owner, prefix=""):
    """Each name, with its parameters if it is a function."""
    for name, member in vars(owner).items():
        ours = getattr(member, "__module__", "tensorrt") == "tensorrt" and not inspect.ismodule(member)
        if ours and (not name.startswith("_") or (name == "__init__" and owner.__name__ in CONSTRUCTED)):
            yield (
                prefix + name,
                list(inspect.signature(member).parameters) if inspect.isfunction(member) else None,
            )
            if hasattr(member, "__members__"):
                yield from ((f"{prefix}{name}.{value}", None) for value in member.__members__)
            elif inspect.isclass(member):
                yield from public_names(member, f"{prefix}{name}.")


def missing_from(release, names):
    environment = os.environ | {"PYTHONPATH": str(release), "LD_LIBRARY_PATH": str(release)}
    result = subprocess.run(
        [sys.executable, "-c", LOOK_UP],
        input=json.dumps(names),
        env=environment,
        capture_output=True,
        text=True,
        check=True,
    )
    return result.stdout.splitlines()


@pytest.mark.parametrize(
    "release",
    RELEASES or [pytest.param(Path("none"), marks=pytest.mark.skip(reason=WHY))],
    ids=lambda path: path.name,
)
def test_every_name_and_signature_is_in_the_real_bindings(install_stand_in, release):
    names = dict(public_names(install_stand_in(release.name)))
    assert {
        "IExecutionContext.execute_async_v3",
        "BuilderFlag.TF32",
        "ILogger.Severity.ERROR",
    } <= names.keys()
    assert missing_from(release, names | {"Builder.build_nothing": None}) == ["Builder.build_nothing"]
