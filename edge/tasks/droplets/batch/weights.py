"""How many droplets of the spray each measured one stands for. That is known only once a recording ends."""

from collections.abc import Iterable, Iterator

import numpy as np

from edge.core.frames import Array
from edge.tasks.droplets import focus
from edge.tasks.droplets.accumulator import BINS, BINS_PER_CLASS, size_bins
from edge.tasks.droplets.measurement import Measurement

Rows = dict[str, Array]

# Rows are worked on this many at a time, which is faster than batch by batch and still takes little memory.
_BLOCK_ROWS = 16384
# Stray sightings are shared among the droplets of half an octave of size.
_POOLED_BINS = BINS_PER_CLASS * focus.CLASSES_PER_OCTAVE // 2


def in_blocks(batches: Iterable[Rows]) -> Iterator[Rows]:
    """At least one block, if there is any batch."""
    held: list[Rows] = []
    rows = 0
    for batch in batches:
        if rows >= _BLOCK_ROWS:
            yield _joined(held)
            held, rows = [], 0
        # An empty batch counts too, so that a block is bounded without drops.
        rows += len(batch["track"]) + 16
        held.append(batch)
    if held:
        yield _joined(held)


def _joined(batches: list[Rows]) -> Rows:
    return {name: np.concatenate([batch[name] for batch in batches]) for name in batches[0]}


class DropletWeights:
    """Weights the rows of a `TrackAggregator` as the spectra weight their sightings.

    A stray sighting, which the tracker took for part of another droplet, is in the spectra but has no row
    in the table. So the droplets of about its size carry its weight.
    """

    def __init__(
        self, measurement: Measurement, deepest_class: int, view_px: tuple[int, int], blocks: Iterable[Rows]
    ) -> None:
        """The weights are for the whole view, and for the depth that `deepest_class` sees."""
        depths, steps_px = measurement.depths, measurement.steps_px
        by_class = np.full(focus.CLASSES, np.nan) if depths is None else depths[deepest_class] / depths
        self._by_bin = np.repeat(by_class, BINS_PER_CLASS)
        self._steps_px = np.full(BINS, np.nan) if steps_px is None else steps_px
        self._area_px2 = view_px[0] * view_px[1]
        pooled, along = np.zeros((2, BINS // _POOLED_BINS)), np.zeros(3)
        for rows in blocks:
            size_bin = size_bins(rows["true_px"])
            volume = np.nan_to_num(self._by_bin[size_bin]) * rows["per_area"] * rows["true_px"] ** 3
            for total, amount in zip(pooled, (volume, volume * rows["is_droplet"]), strict=True):
                total += np.bincount(size_bin // _POOLED_BINS, amount, len(total))
            heading, flow = np.radians(rows["direction_deg"]), volume * rows["step_px"]
            along += [np.nansum(flow * part) for part in (abs(np.cos(heading)), abs(np.sin(heading)), 1)]
        seen, listed = np.repeat(pooled, _POOLED_BINS, axis=1)
        self._by_bin *= np.divide(seen, listed, where=listed > 0, out=np.ones(BINS))
        # The flow's part along x and along y, each over the whole.
        self.along_xy: Array = along[:2] / (along[2] or np.nan)
        # Drops enter through the top and a side, so an oblique flow meets a wider view.
        self.width_px = float(self.along_xy @ view_px[::-1])

    def weigh(self, rows: Rows) -> Rows:
        """The rows that are droplets, with their weights. Those of a spectrum that is absent are NaN."""
        listed = np.flatnonzero(rows["is_droplet"])
        rows = {name: column.take(listed) for name, column in rows.items()}
        size_bin = size_bins(rows["true_px"])
        per_area = rows["per_area"] * self._by_bin[size_bin]
        step_px = np.where(np.isnan(rows["step_px"]), self._steps_px[size_bin], rows["step_px"])
        has_flux = not np.isnan(self._steps_px[0])
        return rows | {
            "flux_weight": per_area * step_px * (self.width_px if has_flux else np.nan),
            "spatial_weight": per_area * self._area_px2,
        }
