"""The rows of droplets.csv and bins.csv."""

from typing import Any

import numpy as np

from edge.core.frames import Array
from edge.reporting.table import text_column
from edge.sources.files.timeline import Timeline
from edge.tasks.droplets.batch.weights import Rows

_DROPLET_COLUMNS = (
    *(
        "source",
        "track",
        "first_frame",
        "sightings",
        "x_px",
        "y_px",
        "diameter_px",
        "diameter_um",
        "speed_m_s",
    ),
    *("t_s", "direction_deg", "axis_ratio", "flux_weight", "spatial_weight"),
)


def droplet_columns(rows: Rows, timeline: Timeline, fps: float | None) -> Rows:
    frame = rows["first_frame"]
    times = frame + np.interp(frame, timeline.numbers, timeline.times - timeline.numbers)
    rows = rows | {"t_s": times / (fps or np.nan)}
    return {name: rows[name] for name in _DROPLET_COLUMNS}


def bin_columns(source: str, kind: str, spectrum: dict[str, Any] | None) -> Rows:
    """Without a spectrum there are no rows, but still the columns."""
    edges_um, count, volume = (
        np.array(spectrum[key] if spectrum else []) for key in ("edges_um", "count", "volume_fraction")
    )
    number = volume / (edges_um[:-1] * edges_um[1:]) ** 1.5
    return {
        "source": repeated(source, len(count)),
        "spectrum": repeated(kind, len(count)),
        "from_um": edges_um[:-1],
        "to_um": edges_um[1:],
        "count": count.astype(np.int64),
        "number_fraction": number / number.sum(),
        "volume_fraction": volume,
        "cumulative_volume_fraction": volume.cumsum(),
    }


def repeated(text: str, rows: int) -> Array:
    return text_column([text], np.zeros(rows, np.intp))
