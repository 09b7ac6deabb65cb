"""`edge calibrate verify` and `depth`."""

import math
from pathlib import Path
from typing import Annotated

import typer

from edge.errors import InputError

CalibrationFile = Annotated[
    Path, typer.Option("--out", "--calibration", metavar="FILE", help="The calibration to use and update.")
]


def verify(
    target: Annotated[Path, typer.Argument(help="A still or a clip of a reticle or beads.")],
    diameters_um: Annotated[str, typer.Option(metavar="D1,D2,...", help="The true diameters in view.")],
    um_per_px: Annotated[
        float | None, typer.Option(metavar="X", help="The scale [default: the calibration's].")
    ] = None,
    tolerance_pct: Annotated[float, typer.Option(metavar="PCT", help="The largest error that passes.")] = 5,
    out: CalibrationFile = Path("calibration.json"),
) -> None:
    """Size a reticle or beads of known diameters, and record the error by size and by blur.

    The exit status is 0 for a pass, and 1 for a fail.
    """
    from edge.tasks.droplets.verification import lines, verify_sizes

    known_um = sorted(set(_numbers(diameters_um)))
    for option, text, values in (
        ("--diameters-um", diameters_um, known_um),
        ("--um-per-px", um_per_px, [1 if um_per_px is None else um_per_px]),
        ("--tolerance-pct", tolerance_pct, [tolerance_pct]),
    ):
        if not (values and all(1e-6 < value < 1e6 for value in values)):
            raise InputError(f"{option} {text}: give numbers greater than 0")
    verification = verify_sizes(target, known_um, um_per_px, tolerance_pct, out)
    print(*lines(verification), f"saved     {out}", sep="\n")
    raise typer.Exit(0 if verification.passed else 1)


def depth(
    targets: Annotated[
        list[Path],
        typer.Argument(help="A picture or clip of dots at each distance; or one folder or clip of them all."),
    ],
    distances_mm: Annotated[
        str | None,
        typer.Option(metavar="Z1,Z2,...", help="Each one's place along the axis, from any origin."),
    ] = None,
    step_mm: Annotated[
        float | None, typer.Option(metavar="MM", help="Or the even step from each to the next.")
    ] = None,
    gamma: Annotated[
        float | None, typer.Option(metavar="X", min=0.3, max=3, help="As for edge analyze droplets.")
    ] = None,
    out: CalibrationFile = Path("calibration.json"),
) -> None:
    """Measure the depth of field, which liquid flux and concentration need, from dots moved through focus."""
    from edge.tasks.droplets.depth_of_field import lines, measure_depth

    if (distances_mm is None) == (step_mm is None):
        raise InputError("give either --distances-mm or --step-mm")
    if step_mm is not None and not 1e-6 < step_mm < 1e6:
        raise InputError(f"--step-mm {step_mm:g}: give a number greater than 0")
    if not (distances := step_mm or _numbers(distances_mm or "")):
        raise InputError(f"--distances-mm {distances_mm}: give numbers, with commas between")
    print(*lines(measure_depth(targets, distances, gamma, out)), f"saved     {out}", sep="\n")


def _numbers(text: str) -> list[float]:
    """Empty unless all are finite numbers."""
    try:
        numbers = [float(word) for word in text.replace(",", " ").split()]
    except ValueError:
        return []
    return numbers if all(map(math.isfinite, numbers)) else []
