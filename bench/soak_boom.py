"""The soak's sprayer: a field to plan for, and the installed controller on stand-ins for its hardware."""

from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from .boom import GpioChip, NmeaReceiver
from .command import exit_error
from .controller import running_controller
from .field import PinholeCamera, Pose, drawn_field, scattered_plants
from .live import free_port

_SPEED_M_S, _LAP_M, _CANOPY_M = 0.5, 2.4, 0.15
_NOZZLES_RIGHT_M = (-0.375, -0.125, 0.125, 0.375)
_LINES = list(range(len(_NOZZLES_RIGHT_M)))
# What turns the grey field's soil brown and its leaves green, as blue, green and red.
_SOIL, _LEAF = (0.7, 0.9, 1.1), (0.25, 0.7, 0.35)
_CONTROLLER = """
targets = "row"
droplets = ["spray"]
obey = ["replay"]
size_class = "coarse"
receiver.serial = "receiver"
pwm = {hz = 10, duty = 0.7}
pressure = {bar = 3, min_bar = 2, max_bar = 5, regulator = {file = "regulator", counts_per_bar = 400}}
"""


class SoakBoom:
    FPS = 5

    def __init__(self, folder: Path, stack: ExitStack, publish: str) -> None:
        self._log = folder / "controller.log"
        self.control = f"tcp://127.0.0.1:{free_port()}"
        nozzles = ", ".join(f"{{forward_m = 0, right_m = {m}, width_m = 0.25}}" for m in _NOZZLES_RIGHT_M)
        # For the daemon's config.
        self.pipeline = (
            f'[pipelines.row]\ntask = "plants"\nsource = "row.npy"\nloop = true\nfps = {self.FPS}\n'
            'calibration = "ground.json"\n[pipelines.row.targets]\nmode = "spot"\nspeed_m_s = "controller"\n'
            f"open_lag_s = 0.03\nclose_lag_s = 0.02\nvalid_s = 1.0\nnozzles = [{nozzles}]\n"
        )
        self._film(folder)
        (folder / "regulator").touch()
        stack.enter_context(closing(NmeaReceiver(folder / "receiver", _SPEED_M_S)))
        self._chip = stack.enter_context(closing(GpioChip(folder)))
        config = _CONTROLLER + self._chip.table(_LINES)
        self._process = stack.enter_context(
            running_controller(folder, publish, self.control, config, self._chip)
        )

    def pids(self) -> dict[str, int]:
        pid = self._process.pid
        return {"controller": pid, "guard": int(Path(f"/proc/{pid}/task/{pid}/children").read_text())}

    def check_running(self) -> None:
        if (status := self._process.poll()) is not None:
            raise exit_error("controller", status, self._log)

    def finish(self) -> None:
        self._process.terminate()
        if status := self._process.wait():
            raise exit_error("controller", status, self._log)

    def figures(self) -> dict[str, Any]:
        pins = [self._chip.edges(line) for line in _LINES]
        return {
            "pulses": sum(len(edges) // 2 for edges in pins),
            "all_closed": not any(edges and edges[-1][1] for edges in pins),
        }

    def _film(self, folder: Path) -> None:
        """A clip that loops without a seam."""
        camera, field = PinholeCamera(), drawn_field(0, scattered_plants(0, _LAP_M), _LAP_M, _CANOPY_M)
        assert field.leaves is not None
        field = replace(field, soil=np.tile(field.soil, (3, 1)), leaves=np.tile(field.leaves, (3, 1)))
        places_m = np.arange(round(_LAP_M / _SPEED_M_S * self.FPS)) * _SPEED_M_S / self.FPS
        grey = np.array([camera.render(field, Pose(place_m)) for place_m in places_m])[..., None]
        np.save(folder / "row.npy", (grey * np.where(grey > 170, _LEAF, _SOIL)).astype(np.uint8))
        camera.save_calibration(folder / "ground.json", _CANOPY_M)
