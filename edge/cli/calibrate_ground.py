"""`edge calibrate ground`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from edge.cli.calibrate_inputs import DEFAULT_FILE, Out, parse_numbers, read_grey, warn
from edge.errors import InputError

_LEAST_SPREAD = 0.25
_GOOD_RESIDUAL_M = 0.01


def ground(
    canopy_m: Annotated[float, typer.Option(metavar="M", help="The height at which the plants are widest.")],
    picture: Annotated[
        Path | None, typer.Argument(help="Shows the marks. Leave it out to change only the canopy.")
    ] = None,
    mark: Annotated[
        list[str] | None,
        typer.Option(
            metavar="X,Y,FORWARD,RIGHT",
            help="A mark on the soil: its pixel, then metres from your origin on the machine. Four or more.",
        ),
    ] = None,
    camera_m: Annotated[
        str | None,
        typer.Option(metavar="FORWARD,RIGHT,HEIGHT", help="The lens, from that origin and over the soil."),
    ] = None,
    out: Out = DEFAULT_FILE,
) -> None:
    """Where each pixel lies on the ground, for timing nozzles."""
    import cv2
    import numpy as np

    from edge.calibration.ground import GroundPlane
    from edge.calibration.model import load_calibration, revised_calibration, update_calibration

    section: dict[str, Any] = {"canopy_m": canopy_m}
    if picture and camera_m and len(mark or ()) >= 4:
        height, width = read_grey(picture).shape
        section["marks"] = [parse_numbers("--mark", text, 4, signed=True) for text in mark or ()]
        section["camera_m"] = parse_numbers("--camera-m", camera_m, 3, signed=True)
        for text, (x, y, *_) in zip(mark or (), section["marks"], strict=True):
            if not (-1 <= x <= width and -1 <= y <= height):
                raise InputError(f"--mark {text}: its pixel must lie in the {width}x{height} picture")
    elif not (picture or mark or camera_m) and out.exists() and (old := load_calibration(out)).ground:
        width, height = old.sensor.width, old.sensor.height
        section = dict(old.ground) | section
    else:
        raise InputError("give a PICTURE, --camera-m, and --mark four or more times")
    plane = GroundPlane(revised_calibration(out, width, height, ground=section))
    update_calibration(out, width, height, ground=section)

    middles = np.array([(0.5, 0), (1, 0.5), (0.5, 1), (0, 0.5)]) * (width, height) - 0.5
    places = plane.to_ground(middles)
    for edge, place, in_range in zip(
        ("top", "right", "bottom", "left"), places, plane.is_in_range(places), strict=True
    ):
        where = "{:+.3f} m forward, {:+.3f} m right".format(*place) if in_range else "too far away to be used"
        print(f"{edge:9} {where}")
    worst_m, marks = plane.residuals_m.max(), np.array(section["marks"], np.float32)
    print(f"canopy    {canopy_m:g} m, where the middles of the picture's edges lie as above")
    residual = f"{1000 * worst_m:.1f} mm at most" if len(marks) > 4 else "none, as four marks always fit"
    print(f"residual  {residual}")
    print(f"saved     {out}")
    if worst_m > _GOOD_RESIDUAL_M:
        warn("a mark is over 1 cm off; measure again, or first measure the lens with `edge calibrate dots`")
    if cv2.contourArea(cv2.convexHull(marks[:, :2].copy())) < _LEAST_SPREAD * width * height:
        warn("the marks span under a quarter of the picture, and errors grow beyond them")
