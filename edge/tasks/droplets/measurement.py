"""What a stretch of footage says about the spray."""

from dataclasses import dataclass
from typing import Any

from edge.core.frames import Array
from edge.core.spectrum import Spectrum


@dataclass(frozen=True)
class FluxSample:
    """Flux in absolute terms, so that positions across a fan can be added."""

    diameter_um: Array
    # Droplets a second through each µm of width, each size over a `depths` of 1.
    rate_per_s_um: Array
    count: Array


@dataclass(frozen=True)
class Measurement:
    flux: Spectrum | None
    spatial: Spectrum | None
    # Keys of REASONS.
    reasons: list[str]
    # Equal-length lists: diameter_um, speed_m_s (the mean), sd_m_s, droplets. None without speeds.
    speed_by_size: dict[str, list[float]] | None = None
    flux_sample: FluxSample | None = None
    # The relative depth that each size class sees; infinite where it cannot be measured.
    depths: Array | None = None
    # The mean step in each of the accumulator's bins, where there is flux.
    steps_px: Array | None = None

    @property
    def valid(self) -> bool:
        return not self.reasons

    def to_dict(self) -> dict[str, Any]:
        return {
            "flux": self.flux and self.flux.to_dict(),
            "spatial": self.spatial and self.spatial.to_dict(),
            "valid": self.valid,
            "reasons": self.reasons,
            "speed_by_size": self.speed_by_size,
        }
