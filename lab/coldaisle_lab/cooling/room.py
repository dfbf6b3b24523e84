"""A simulated hall that its units cool."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean

import numpy as np

from coldaisle_lab.cooling.unit import SimulatedUnit
from coldaisle_lab.halls import Air, Hall
from coldaisle_models.support.arrays import Floats

_FULL_LOAD_KELVIN = 12.0
"""How much warmer the air returns than it was supplied, at full load."""
_SHARE_SCATTER = 0.25


def cool(
    air: Air,
    units: Sequence[SimulatedUnit],
    utilization: Floats,
    seconds: float,
    shares: Floats | None = None,
) -> None:
    """Run the hall at `utilization` for a while. Without `shares`, the units' air mixes evenly."""
    share = air.power_watts.sum() / (air.hall.idle_watts + air.hall.extra_watts).sum()
    for unit in units:
        unit.step(seconds, _FULL_LOAD_KELVIN * float(share))
    air.supply_celsius = fmean(unit.supply_celsius for unit in units)
    if shares is not None:
        air.uneven_kelvin = shares @ [unit.supply_celsius for unit in units] - air.supply_celsius
    air.step(utilization, seconds)


@dataclass(frozen=True, eq=False)
class Room:
    """A hall with units along its rows. Each has a plant of its own, for the heat that it meets."""

    hall: Hall
    shares: Floats
    """[node, unit]: the part of each inlet's supply air that comes from each unit."""

    @classmethod
    def around(
        cls, hall: Hall, units: int, reach_racks: float, corner_kelvin: float, seed: int = 0
    ) -> "Room":
        """A unit's air falls to 1/e over `reach_racks`. The first racks are the hot corner."""
        along = np.array([each.position or 0 for each in hall.locations], float)
        edges = np.linspace(along.min() - 0.5, along.max() + 0.5, units + 1)
        distances = along[:, None] - (edges[:-1] + edges[1:]) / 2
        scatter = np.random.default_rng([seed, 4]).lognormal(0.0, _SHARE_SCATTER, distances.shape)
        weights = np.exp(-np.abs(distances) / reach_racks) * scatter
        corner = corner_kelvin * np.exp(along.min() - along)
        hall = replace(hall, offset_kelvin=hall.offset_kelvin + corner)
        return cls(hall, weights / weights.sum(axis=1, keepdims=True))

    def settled(
        self, utilization: Floats, unit_celsius: Floats, outdoor_celsius: Floats
    ) -> tuple[Floats, Floats]:
        """The facility's watts [time] and the inlets [time, node], with that air from each unit."""
        hall = replace(
            self.hall, offset_kelvin=self.hall.offset_kelvin + self.shares @ unit_celsius
        )
        watts, inlets = hall.settled(hall.power_watts(utilization), 0.0)
        return self.facility_watts(watts, unit_celsius, outdoor_celsius), inlets

    def facility_watts(
        self, power_watts: Floats, unit_celsius: Floats, outdoor_celsius: Floats
    ) -> Floats:
        """[time], from what the nodes draw, [time, node]."""
        servers = power_watts.sum(axis=1, keepdims=True)
        cooling = self.hall.cooling_watts(servers, unit_celsius, outdoor_celsius[:, None])
        watts: Floats = servers[:, 0] + (cooling * (power_watts @ self.shares) / servers).sum(
            axis=1
        )
        return watts
