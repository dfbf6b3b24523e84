"""The physics of a hall."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from coldaisle_lab.halls.plants import MEAN_OUTDOOR_CELSIUS, PAPER, Plant
from coldaisle_lab.halls.servers import FLAT, Servers
from coldaisle_models.hall.topology import Location
from coldaisle_models.support.arrays import Floats

_SETTLING_ROUNDS = 4
"""Warm inlets add power, which warms them by a few per cent as much again."""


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
    servers: Servers = FLAT
    plant: Plant = PAPER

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
        """With inlets of 20 °C."""
        gpu_watts = self.gpu_watts * self.gpus * gpu_utilization
        return self.idle_watts + self.extra_watts * utilization + gpu_watts

    def rise_kelvin(self, utilization: Floats, gpu_utilization: Floats | float = 0.0) -> Floats:
        """Settled inlets minus the supply air, at that power."""
        return self.offset_kelvin + self.power_watts(utilization, gpu_utilization) @ self.heat.T

    def settled(self, power_watts: Floats, supply_celsius: Floats | float) -> tuple[Floats, Floats]:
        """What nodes that draw that at 20 °C draw in that supply air, and their inlets."""
        watts = power_watts
        for _ in range(1 if self.servers == FLAT else _SETTLING_ROUNDS):
            inlets = (
                np.asarray(supply_celsius)[..., None] + self.offset_kelvin + watts @ self.heat.T
            )
            watts = power_watts * self.servers.factor(inlets)
        return watts, inlets

    @cached_property
    def usual_watts(self) -> float:
        """The heat that the plant was sized for, which is that of half load."""
        return float(self.power_watts(np.full(len(self.locations), 0.5), 0.5).sum())

    def cooling_watts(
        self,
        server_watts: Floats | float,
        supply_celsius: Floats | float,
        outdoor_celsius: Floats | float = MEAN_OUTDOOR_CELSIUS,
    ) -> Floats:
        """`server_watts` is the whole hall's."""
        return self.plant.watts(server_watts, self.usual_watts, supply_celsius, outdoor_celsius)

    def facility_watts(
        self,
        power_watts: Floats,
        supply_celsius: Floats | float,
        outdoor_celsius: Floats | float = MEAN_OUTDOOR_CELSIUS,
    ) -> Floats:
        """Servers and cooling once `settled`. A node that is off is given its standby power."""
        servers = self.settled(power_watts, supply_celsius)[0].sum(axis=-1)
        return servers + self.cooling_watts(servers, supply_celsius, outdoor_celsius)
