"""The states of all zones, with their nodes numbered in one sequence."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray

from coldaisle_models.arrays import Indexes
from coldaisle_models.placement.demand import Demand
from coldaisle_models.placement.state import ZoneState


@dataclass(frozen=True)
class Fleet:
    zones: tuple[ZoneState, ...]
    numbers: dict[str, int]
    """Each node's place in the zones' arrays laid end to end."""
    zone_of: Indexes
    rack_of: Indexes
    """A number for each node's rack, unique across zones. A node without a rack has its own."""

    @classmethod
    def of(cls, zones: Iterable[ZoneState]) -> "Fleet":
        states = tuple(zones)
        locations = [location for zone in states for location in zone.response.locations]
        racks: dict[object, int] = {}
        rack_of = [
            racks.setdefault((where.zone, where.rack) if where.rack else where.node, len(racks))
            for where in locations
        ]
        return cls(
            zones=states,
            numbers={location.node: number for number, location in enumerate(locations)},
            zone_of=np.array([n for n, zone in enumerate(states) for _ in zone.fresh], np.intp),
            rack_of=np.array(rack_of, np.intp),
        )

    def per_node(self, values: Callable[[ZoneState], Any]) -> NDArray[Any]:
        """Lay one array, or one value, from each zone end to end."""
        return np.concatenate([np.broadcast_to(values(z), len(z.fresh)) for z in self.zones])

    def numbers_of(self, nodes: Sequence[str]) -> Indexes:
        """Each node's number, or -1 for one that is not in the fleet."""
        return np.fromiter(map(self.numbers.get, nodes, repeat(-1)), np.intp, len(nodes))

    def locate(self, node: str) -> tuple[ZoneState, int]:
        """The node's zone, and its index there."""
        zone = self.zones[self.zone_of[self.numbers[node]]]
        return zone, zone.response.indexes[node]

    def with_pod(self, node: str, demand: Demand) -> "Fleet":
        """The fleet after a pod arrives, or with a negative demand after it leaves."""
        number = self.zone_of[self.numbers[node]]
        zone = self.zones[number]
        return self.with_zone(number, zone.with_pod(zone.response.indexes[node], demand))

    def with_zone(self, number: int, state: ZoneState) -> "Fleet":
        """With a later state of one of its zones, whose nodes must be the same."""
        return replace(self, zones=(*self.zones[:number], state, *self.zones[number + 1 :]))
