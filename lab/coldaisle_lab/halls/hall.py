"""The physics of a hall."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from coldaisle_models.hall.topology import Location
from coldaisle_models.support.arrays import Floats


@dataclass(frozen=True, eq=False)
class Hall:
    """One zone. Arrays follow `locations`, and nodes are the last axis of a utilisation."""

    name: str
    locations: tuple[Location, ...]
    idle_watts: Floats
    extra_watts: Floats
    """What full load adds."""
    offset_kelvin: Floats
    heat: Floats
    """Kelvin that each inlet (row) gains from a watt on each node (column)."""
    gpu_watts: float = 0.0
    """What each busy GPU adds."""

    @property
    def nodes(self) -> list[str]:
        return [location.node for location in self.locations]

    @property
    def cpus(self) -> Floats:
        return np.array([location.cpus for location in self.locations], float)

    @cached_property
    def gpus(self) -> Floats:
        return np.array([location.gpus or 0.0 for location in self.locations])

    def power_watts(self, utilization: Floats, gpu_utilization: Floats | float = 0.0) -> Floats:
        gpu_watts = self.gpu_watts * self.gpus * gpu_utilization
        return self.idle_watts + self.extra_watts * utilization + gpu_watts

    def rise_kelvin(self, utilization: Floats, gpu_utilization: Floats | float = 0.0) -> Floats:
        """Settled inlets minus the supply air."""
        return self.offset_kelvin + self.power_watts(utilization, gpu_utilization) @ self.heat.T
