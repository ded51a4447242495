"""Motor temperatures against their limits, with hysteresis."""

import numpy as np

from kinemime.robots.dynamics.interface import State

HYSTERESIS = 5.0  # °C under its limit before a hot motor may work again


class ThermalMonitor:
    def __init__(self, joint_count: int, casing_limit: float, winding_limit: float) -> None:
        self._limits = {"": casing_limit, "The winding of ": winding_limit}
        # An earlier run may have stopped on heat, so every motor starts out as having to cool.
        self._is_hot = {sensor: np.ones(joint_count, bool) for sensor in self._limits}

    def overheated(self, state: State) -> dict[str, str]:
        """A sentence for each sensor that is too hot, by its name."""
        found = {}
        readings = state.temperature, state.winding_temperature
        for (sensor, limit), degrees in zip(self._limits.items(), readings, strict=True):
            if degrees is None:
                continue
            cool = limit - HYSTERESIS
            is_hot = (degrees >= limit) | (self._is_hot[sensor] & (degrees > cool))
            self._is_hot[sensor] = is_hot
            for joint in is_hot.nonzero()[0]:
                name = sensor + state.joint_names[joint]
                found[name] = f"{name} is at {degrees[joint]:.0f} °C. Let it cool to {cool:.0f} °C."
        return found
