"""A nozzle study and a canopy trial, from a sheet to their groups: at the usual size and at ten times it."""

import csv
import resource
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Any

import cv2

from edge.sources.rendered_cards import render_card
from edge.sources.scenes import Scene, Spray

from .clips import save_clip
from .command import command_seconds
from .options import Options

_SEED = 9_300_000
# Dv50 at 3 bar. It falls with the cube root of the pressure.
_NOZZLES_UM = {"flat fan": 300, "air induction": 450}
_TREATMENTS, _HEIGHTS = {"standard": 1.0, "air assist": 1.4}, {"top": 0.12, "middle": 0.07, "bottom": 0.03}

SheetRow = dict[str, Any]


def run(options: Options) -> dict[str, Any]:
    figures = {}
    for task, make_rows, group_by in (
        ("droplets", nozzle_study, "nozzle,pressure"),
        ("cards", canopy_trial, "treatment,height"),
    ):
        (folder := options.workdir / task).mkdir()
        rows = list(make_rows(folder, options.quick))
        for times in (1,) if options.quick else (1, 10):
            sheet = write_sheet(folder / f"sheet{times}.csv", list(_copies(rows, folder, times)))
            figures[f"{task}, {times * len(rows)} rows"] = _timed(
                task, sheet, group_by, options.workdir / f"{task}{times}"
            )
    return figures


def nozzle_study(folder: Path, quick: bool = False) -> Iterator[SheetRow]:
    plan = product(_NOZZLES_UM, (2,) if quick else (2, 3, 4), (1,) if quick else (1, 2, 3))
    for number, (nozzle, bar, repeat) in enumerate(plan, 1):
        dv50_um = _NOZZLES_UM[nozzle] * (3 / bar) ** (1 / 3)
        spray = Spray(dv50_um=dv50_um, drops_in_view=16, air_m_s=0.8, jet_m_s=3, depth_blur_px=4)
        scene = Scene(_SEED + number, 384, 320, spray=spray)
        name = save_clip(folder / f"run{number}.npy", scene, 40 if quick else 800).name
        labels = {"nozzle": nozzle, "pressure (bar)": bar, "repeat": repeat}
        yield {"file": name, **labels, "um_per_px": scene.um_per_px, "fps": scene.fps}


def canopy_trial(folder: Path, quick: bool = False) -> Iterator[SheetRow]:
    dpi, plan = 150 if quick else 600, product(_TREATMENTS, _HEIGHTS, (1,) if quick else (1, 2, 3, 4))
    for number, (treatment, height, tree) in enumerate(plan, 1):
        coverage = _TREATMENTS[treatment] * _HEIGHTS[height] * (0.75 + 0.1 * tree)
        cv2.imwrite(str(folder / f"card{number}.jpg"), render_card(_SEED + number, coverage, dpi).picture)
        yield {
            "file": f"card{number}.jpg",
            "treatment": treatment,
            "height": height,
            "tree": tree,
            "dpi": dpi,
        }


def write_sheet(path: Path, rows: list[SheetRow]) -> Path:
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)
    return path


def _copies(rows: list[SheetRow], folder: Path, times: int) -> Iterator[SheetRow]:
    for copy, row in product(range(times), rows):
        (path := folder / f"{times}-{copy}-{row['file']}").hardlink_to(folder / row["file"])
        yield row | {"file": path.name}


def _timed(task: str, sheet: Path, group_by: str, out: Path) -> dict[str, Any]:
    def seconds(*arguments: object) -> dict[str, float]:
        before_s = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        wall_s = command_seconds("analyze", task, *arguments)
        return {"seconds": wall_s, "cpu_s": sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before_s}

    regrouped = group_by.partition(",")[0]
    return {
        "measured": seconds("--sheet", sheet, "--group-by", group_by, "--out", out),
        "report_mb": (out / "report.html").stat().st_size / 1e6,
        "regrouped": seconds("--sheet", sheet, "--group-by", regrouped, "--out", out),
        "from the summary": seconds(out, "--group-by", group_by, "--out", f"{out}-compared"),
    }
