"""How much spray there is, against the truth: through `edge calibrate depth` and `edge analyze`."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from edge.calibration.model import PixelScale, update_calibration
from edge.core.frames import Array, Frame
from edge.offline import analyze
from edge.sources.scenes import Optics, Scene, Spray
from edge.sources.simulator import SimulatedRecording
from edge.sources.simulator.defocus import BLUR_PER_FRINGE, WAVELENGTH_UM, blur_parts_px
from edge.sources.simulator.renderer import SprayRenderer
from edge.sources.simulator.trajectories import TRUTH
from edge.tasks.droplets.depth_of_field import measure_depth

from . import wave_optics
from .options import Options
from .rigs import UNSEEN_OPTICS
from .truth import in_view

# Seeds under this were used in development.
FIRST_SEED = 9000
FIGURES = (
    *("droplets_per_s", "flow_ml_min", "droplet_flux_per_cm2_s", "liquid_flux_ml_cm2_s"),
    *("concentration_per_cm3", "liquid_ml_m3"),
)
# Drawn by rays, and tracked.
RAY_RIGS = {
    "diffuser": Optics(lamp_na=0.06),
    "lamp of NA 0.015": Optics(lamp_na=0.015),
    **{name: replace(optics, lamp_na=0.08, drift_per_s=0) for name, optics in UNSEEN_OPTICS.items()},
}
# Drawn by waves, with no drop seen twice. Only streaks give speeds.
WAVE_RIGS: dict[str, dict[str, Any]] = {
    "waves: diffuser": {},
    "waves: collimated, NA 0.005": {"lamp_na": 0.005},
    "waves: streaks up to 4 diameters": {"streak": 4},
}
_DOTS_PX = (5, 7, 10, 14, 20, 28)
_SWEEP_BLUR_PX, _SWEEP_PICTURES = 9, 41


def reticle(scene: Scene, z_mm: float, lamp_na: float) -> Array:
    """The TRUTH rows of a row of opaque dots of each size, this far from focus."""
    rows, columns = np.mgrid[: len(_DOTS_PX), :6].reshape(2, -1)
    dots, z_px = np.zeros(len(rows), TRUTH), 1000 * abs(z_mm) / scene.um_per_px
    dots["x"], dots["y"] = (columns + 0.7) * scene.width / 6.4, (rows + 0.6) * scene.height / 6.4
    dots["diameter"], dots["aspect"], dots["opacity"] = np.take(_DOTS_PX, rows), 1, 1
    dots["blur"], dots["fringe"] = lamp_na * z_px, math.sqrt(WAVELENGTH_UM / scene.um_per_px * z_px)
    return dots


def half_depth_mm(scene: Scene, blur_px: float, lamp_na: float) -> float:
    lit = replace(scene, optics=Optics(lamp_na=lamp_na))
    return float(blur_parts_px(lit, blur_px)[0]) / lamp_na * scene.um_per_px / 1000


def ray_sweep(scene: Scene, lamp_na: float) -> Callable[[float], Frame]:
    renderer = SprayRenderer(scene, np.random.default_rng(scene.seed))

    def picture(z_mm: float) -> Frame:
        dots = reticle(scene, z_mm, lamp_na)
        dots["blur"] = np.hypot(dots["blur"], BLUR_PER_FRINGE * dots["fringe"])
        return renderer.render(dots, 0)

    return picture


def _wave_sweep(rig: wave_optics.WaveRig, scene: Scene) -> Callable[[float], Frame]:
    rng, rig = np.random.default_rng(rig.seed), replace(rig, clear_centre=-1)

    def picture(z_mm: float) -> Frame:
        light, margin = np.ones((rig.height + 400, rig.width + 400)), 200
        shadows: dict[float, Array] = {}
        for dot in reticle(scene, z_mm, rig.lamp_na):
            column, row = int(dot["x"]) + margin, int(dot["y"]) + margin
            dot["x"] = dot["y"] = 0.2
            if dot["diameter"] not in shadows:
                shadows[dot["diameter"]] = wave_optics.shadow(rig, dot, 1, 1)
            height, width = (shadow := shadows[dot["diameter"]]).shape
            light[row - height // 2 :, column - width // 2 :][:height, :width] *= shadow
        light = rig.stray_light + (1 - rig.stray_light) * light[margin:-margin, margin:-margin]
        return (170 * light + rng.normal(0.5, 200 * rig.noise, light.shape)).clip(0, 255).astype(np.uint8)

    return picture


def _calibrate(scene: Scene, lamp_na: float, picture: Callable[[float], Frame], folder: Path) -> Path:
    reach_mm = half_depth_mm(scene, _SWEEP_BLUR_PX, lamp_na)
    # Focus lies between two pictures, as it would on a real stage.
    z_mm = np.linspace(-reach_mm, 1.07 * reach_mm, _SWEEP_PICTURES)
    np.save(folder / "sweep.npy", [picture(each) for each in z_mm])
    (calibration := folder / "calibration.json").unlink(missing_ok=True)
    update_calibration(calibration, scene.width, scene.height, scale=PixelScale(um_per_px=scene.um_per_px))
    measure_depth([folder / "sweep.npy"], z_mm.tolist(), scene.optics.gamma, calibration)
    return calibration


def true_amount(scene: Scene, truth: list[Array], smallest_um: float, per_mm: float) -> dict[str, float]:
    """Of the drops of a measurable size. `per_mm` is the share of the spray in each mm of the slab."""
    drops, cm = np.concatenate(truth), 1e-4 * scene.um_per_px
    drops = drops[in_view(scene, drops) & (drops["diameter"] * scene.um_per_px >= smallest_um)]
    amounts = np.array([np.ones(len(drops)), np.pi / 6 * (cm * drops["diameter"].astype(float)) ** 3])
    per_cm3 = amounts / len(truth) / (scene.width * scene.height * cm**2) * 10 * per_mm
    flux = per_cm3 @ np.hypot(drops["vx"], drops["vy"]) * cm * scene.fps
    # A sighting is this share of a passage through the view, on average over where it lies.
    entered = amounts @ (abs(drops["vx"]) / scene.width + abs(drops["vy"]) / scene.height) / len(truth)
    values = (*(entered * scene.fps * (1, 60)), *flux, *(per_cm3.sum(axis=1) * (1, 1e6)))
    return dict(zip(FIGURES, values, strict=True))


def _errors(scene: Scene, truth: list[Array], half_mm: float, summary: dict[str, Any]) -> dict[str, Any]:
    amount = summary["amount"]
    reach = (amount["slab_mm"] or math.nan) / 2 / half_mm
    # A bell's standard deviation is half of the half depth.
    share = min(reach, 1) if scene.spray.depth_profile == "even" else math.erf(2**0.5 * reach)
    true = true_amount(scene, truth, summary["spatial"]["range_um"][0], share / (2 * reach * half_mm))
    given = [name for name in FIGURES[2 * amount["lower_bound"] :] if amount[name] is not None]
    return {
        "droplets": summary["droplets"],
        "reasons": summary["reasons"] + amount["absent"] + ["lower_bound"] * amount["lower_bound"],
        "error_pct": {name: round(100 * (amount[name] / true[name] - 1), 1) for name in given},
    }


def _spray(seed: int, drops_in_view: float) -> Spray:
    rng = np.random.default_rng(seed)
    return Spray(
        dv50_um=rng.uniform(300, 440),
        exponent=rng.uniform(2.4, 3.2),
        smallest_um=rng.uniform(55, 90),
        drops_in_view=drops_in_view * rng.uniform(0.7, 1.3),
        air_m_s=2,
        jet_m_s=5,
        direction_deg=rng.choice([90, rng.uniform(0, 360)]),
        depth_blur_px=rng.uniform(4, 11),
    )


def measure_ray_rig(name: str, seed: int, frames: int, folder: Path) -> dict[str, Any]:
    optics = RAY_RIGS[name]
    spray = replace(_spray(seed, 26), depth_profile="bell" if seed % 3 == 0 else "even")
    scene, lamp_na = Scene(seed, 512, 448, 2000, 18, spray, optics), optics.lamp_na or 0
    calibration = _calibrate(scene, lamp_na, ray_sweep(scene, lamp_na), folder)
    truth: list[Array] = []

    def filmed() -> Iterator[Frame]:
        for frame, drops in SimulatedRecording(scene, frames).sightings():
            truth.append(drops)
            yield frame

    summary = analyze(filmed(), calibration=calibration, fps=scene.fps, threads=1)
    return _errors(scene, truth, half_depth_mm(scene, spray.depth_blur_px, lamp_na), summary)


def measure_wave_rig(name: str, seed: int, frames: int, folder: Path) -> dict[str, Any]:
    rig = wave_optics.WaveRig(seed, spray=_spray(seed, 16), **WAVE_RIGS[name])
    clip = wave_optics.film(rig, frames)
    calibration = _calibrate(clip.scene, rig.lamp_na, _wave_sweep(rig, clip.scene), folder)
    summary = analyze(
        clip.frames, calibration=calibration, fps=clip.scene.fps, exposure_us=clip.exposure_us, threads=1
    )
    fringe_px = max(drops["fringe"].max(initial=0) for drops in clip.truth)
    return _errors(clip.scene, clip.truth, fringe_px**2 * rig.um_per_px**2 / WAVELENGTH_UM / 1000, summary)


def run(options: Options) -> dict[str, Any]:
    rigs = [
        *((name, measure_ray_rig, 2000) for name in RAY_RIGS),
        *((name, measure_wave_rig, 800) for name in WAVE_RIGS),
    ]
    runs = {
        f"{name}, seed {seed}": measure(name, seed, 100 if options.quick else frames, options.workdir)
        for seed, (name, measure, frames) in enumerate(rigs[:1] if options.quick else 2 * rigs, FIRST_SEED)
    }
    figures: dict[str, Any] = {}
    for name in FIGURES:
        errors = np.abs([each["error_pct"][name] for each in runs.values() if name in each["error_pct"]])
        figures[name] = {
            "within_5pct": f"{np.count_nonzero(errors <= 5)} of {len(errors)}",
            "mean_error_pct": float(errors.sum() / max(len(errors), 1)),
            "worst_error_pct": float(errors.max(initial=0)),
        }
    return figures | {"runs": runs}
