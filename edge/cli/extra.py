"""The one check that the train extra is installed."""

from importlib.util import find_spec

from edge.errors import InputError


def require_train_extra(*modules: str) -> None:
    """`modules` are those of the extra that the command imports."""
    if missing := [name for name in modules if not find_spec(name)]:
        raise InputError(
            f"this command needs the train extra ({missing[0]} is missing): "
            "run pip install '.[train]' in the source folder"
        )
