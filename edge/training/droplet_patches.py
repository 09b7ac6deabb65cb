"""Labelled patches, cut from simulated frames by the same gate that runs in the field."""

from dataclasses import replace
from itertools import islice

import numpy as np

from edge._native.backdrop import Views
from edge._native.patches import FLOATS, SIDE, UNRESOLVED_BLUR, Column, Cutter, patch_frames
from edge.frames import Array
from edge.sources.rig import Rig
from edge.sources.scenes import Scene
from edge.tasks.droplets import background
from edge.tasks.droplets.shadow import Shadow
from edge.training.droplet_scenes import hard_frames, log_uniform, random_optics, random_scene

# A patch has these for the drop that fits it best and for the next best, then `misjudged`.
LABELS = ("present", "x", "y", "log_extent", "log_diameter", "log_blur", "smear", "full", "bow", "misfit")


def _assumed_shadow(true: Shadow, misjudged: bool, rng: np.random.Generator) -> Shadow:
    """What the task might believe: nearly the truth once it has learned, and far from it before."""
    if misjudged:
        gamma = rng.choice([1, true.gamma * log_uniform(rng, 0.7, 1.4)])
        return replace(true, depth=min(true.depth * log_uniform(rng, 0.7, 1.4), 1), gamma=max(gamma, 1))
    gamma = 1 if true.gamma == 1 else true.gamma * rng.lognormal(0, 0.06)
    return replace(
        true, depth=min(true.depth * rng.lognormal(0, rng.choice([0.012, 0.012, 0.05])), 1), gamma=gamma
    )


def _extent(drops: Array, blur: Array) -> Array:
    length = np.maximum(drops["diameter"] * np.sqrt(drops["aspect"]), 1.7 * blur)
    return np.hypot(length, np.hypot(drops["smear_x"], drops["smear_y"]))


def _visible(drops: Array, blur: Array) -> Array:
    """Round drops that are neither too faint nor lost in another's shadow."""
    radius = drops["diameter"] / 2
    darkness = np.minimum((radius / np.maximum(blur, 1e-3)) ** 2, 1)
    apart = np.hypot(*(drops[axis][:, None] - drops[axis] for axis in "xy"))
    np.fill_diagonal(apart, np.inf)
    covered = (np.maximum(radius, blur) - apart - 0.6 * radius[:, None]) / (
        2 * np.minimum(radius, blur) + 1e-3
    )
    light = np.prod(1 - darkness * np.clip(0.5 + covered, 0, 1), axis=1)
    return ~drops["ligament"] & (darkness * light > 0.09)


def _second_looks(drops: Array, extent: Array, rng: np.random.Generator) -> Array:
    """Spots as the network proposes them: near each drop that has a close neighbour, and a few false ones."""
    apart = np.hypot(*(drops[axis][:, None] - drops[axis] for axis in "xy"))
    crowded = (apart < 0.7 * (extent[:, None] + extent) + 2).sum(axis=1) > 1
    chosen = np.flatnonzero(rng.random(len(drops)) < np.where(crowded, 0.7, 0.08))
    stray = rng.random(len(chosen)) < 0.15
    spots = np.zeros((len(chosen), len(Column)), np.float32)
    for column, axis in ((Column.X, "x"), (Column.Y, "y")):
        spots[:, column] = drops[axis][chosen] + extent[chosen] * rng.normal(0, np.where(stray, 0.5, 0.06))
    spots[:, Column.EXTENT] = extent[chosen] * rng.lognormal(
        np.where(stray, -0.6, 0), np.where(stray, 0.4, 0.1)
    )
    return spots


def _label(spots: Array, per_drop: Array) -> Array:
    """`per_drop` has the LABELS from x to bow, in pixels."""
    labels = np.zeros((len(spots), 2, len(LABELS)), np.float32)
    centre_x, centre_y, side = patch_frames(spots).T[..., None]
    x, y = (per_drop[:, 0] - centre_x) * SIDE / side, (per_drop[:, 1] - centre_y) * SIDE / side
    log_extent, log_diameter = (per_drop[:, column] - np.log(side / 2) for column in (2, 3))
    too_small = np.where(side > SIDE, np.minimum(log_extent, 0), 0.5 * np.minimum(log_extent, 0))
    misfit = (x**2 + y**2) / 16 + (too_small + np.maximum(log_extent, 0)) ** 2 / 0.5
    misfit[(np.maximum(np.abs(x), np.abs(y)) > 6.5) | (log_extent > 0.65) | (log_extent < -1.8)] = np.inf
    rows = np.arange(len(spots))
    for slot, best in enumerate(np.argsort(misfit, axis=1).T[:2]):
        present = np.isfinite(misfit[rows, best])
        placed = [values[rows, best] for values in (x, y, log_extent, log_diameter)]
        labels[present, slot] = np.column_stack([present, *placed, per_drop[best, 4:], misfit[rows, best]])[
            present
        ]
    return labels.reshape(len(spots), 2 * len(LABELS))


def _describe(drops: Array, scene: Scene, rig: Rig, true: Shadow, assumed: Shadow) -> tuple[Array, Array]:
    """Each drop's labels before they are placed in a patch, and whether it can be seen."""
    diameter, blur = drops["diameter"], np.hypot(drops["blur"], max(2 * scene.optics.lens_sigma_px, 0.3))
    x, y = (drops[axis].clip(0, scene.width - 1).astype(int) for axis in "xy")
    contrast = np.maximum(rig.shadow_contrast(x, y), 1e-4)
    blocked = np.linspace(0, 3, 97)
    full, half = (
        np.interp(contrast * share, assumed.contrast_at(blocked), blocked) for share in (1, 0.5 + true.bow)
    )
    seen_blur = np.hypot(blur, UNRESOLVED_BLUR * diameter)
    outside = np.hypot(drops["x"] - x, drops["y"] - y)
    columns = [
        *(
            drops["x"],
            drops["y"],
            np.log(_extent(drops, blur)),
            np.log(diameter),
            np.log(seen_blur / diameter),
        ),
        *(np.hypot(drops["smear_x"], drops["smear_y"]) / diameter, np.log(full), half / full - 0.5),
    ]
    return np.column_stack(columns), _visible(drops, blur) & (outside < 0.25 * diameter + 1)


def scene_patches(seed: tuple[int, int], cutter: Cutter) -> tuple[Array, Array]:
    """The patches and labels of one random rig."""
    rng = np.random.default_rng(seed)
    misjudged, stills = rng.random(2) < 0.3
    encoded = rng.random() < (0.55 if misjudged else 0.12)
    scene = random_scene(rng, replace(random_optics(rng), gamma=rng.uniform(1.2, 2.6) if encoded else 1))
    rig, bright = Rig(scene, rng), scene.optics.bright_drops
    flights = list(islice(hard_frames(scene, rng), 8 if stills else 12))
    frames = [rig.film(drops, 0) for drops in flights]
    sample = rng.integers(scene.width, size=(2, 64))
    level = float(np.median(frames[0][sample[1], sample[0]]))
    true = Shadow(
        level, 255 if bright else 0, float(np.median(rig.shadow_contrast(*sample))), scene.optics.gamma
    )
    shared = None if stills else background.settled_backdrop(frames, bright)
    patches, labels = [np.empty((0, FLOATS), np.float16)], [np.empty((0, 2 * len(LABELS) + 1))]
    for frame, drops in zip(frames, flights, strict=True):
        if not len(drops):
            continue
        backdrop = shared or background.make_backdrop(background.still_levels(frame, bright), frame, bright)
        assumed = _assumed_shadow(true, misjudged, rng)
        assumed.apply(backdrop)
        views = Views([frame], [backdrop])
        per_drop, visible = _describe(drops, scene, rig, true, assumed)
        shown = visible | drops["ligament"]
        second_looks = _second_looks(drops[shown], np.exp(per_drop[shown, 2]), rng)
        spots = np.concatenate([cutter.find(views, 0, np.zeros(1, np.float32))[0], second_looks])
        if len(spots):
            patches.append(cutter.cut(views, spots).astype(np.float16))
            labels.append(np.column_stack([_label(spots, per_drop[visible]), np.full(len(spots), misjudged)]))
    return np.concatenate(patches), np.concatenate(labels, dtype=np.float32)
