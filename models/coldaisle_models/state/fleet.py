"""The states of all zones, with their nodes numbered in one sequence."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, chain, compress, pairwise, repeat, starmap
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from coldaisle_models.state.demand import Demand
from coldaisle_models.state.zone import ZoneState
from coldaisle_models.support.arrays import Flags, Indexes


class Traits(NamedTuple):
    """What a node has that some pods may find nowhere else."""

    availability_zone: str = ""
    is_large: bool = False
    """It is one of a few that take larger pods than the rest."""
    has_scarce_devices: bool = False
    """It is one of a few with some extended resource."""


class Pools(NamedTuple):
    """A division of the nodes by one trait. Pool 0 has those without it."""

    of_node: Indexes
    servers: NDArray[Any]
    """How many each pool has."""


@dataclass(frozen=True)
class Fleet:
    zones: tuple[ZoneState, ...]
    numbers: dict[str, int]
    """Each node's place in the zones' arrays laid end to end."""
    zone_of: Indexes
    rack_of: Indexes
    """A number for each node's rack, unique across zones. A node without a rack has its own."""
    availability_zone_of: Indexes
    """A number for each node's availability zone, and 0 for none."""
    pools: tuple[Pools, ...]
    """By availability zone and by size, where the nodes differ in those."""
    has_scarce_devices: Flags
    spans: tuple[slice, ...]
    """The numbers of each zone's nodes."""

    @classmethod
    def of(cls, zones: Iterable[ZoneState], traits: Mapping[str, Traits] | None = None) -> "Fleet":
        """`traits` is by node."""
        states = tuple(zones)
        locations = [location for zone in states for location in zone.physics.locations]
        racks: dict[object, int] = {}
        rack_of = [
            racks.setdefault((where.zone, where.rack) if where.rack else where.node, len(racks))
            for where in locations
        ]
        of_nodes = [(traits or {}).get(where.node) or Traits() for where in locations]
        names = [each.availability_zone for each in of_nodes]
        rooms = np.unique(["", *names], return_inverse=True)[1][1:]
        edges = accumulate((len(zone.fresh) for zone in states), initial=0)
        return cls(
            zones=states,
            numbers={location.node: number for number, location in enumerate(locations)},
            zone_of=np.array([n for n, zone in enumerate(states) for _ in zone.fresh], np.intp),
            rack_of=np.array(rack_of, np.intp),
            availability_zone_of=rooms,
            pools=tuple(
                Pools(each, np.bincount(each, [bool(where.cpus) for where in locations]))
                for each in (rooms, np.array([each.is_large for each in of_nodes], np.intp))
                if len(np.unique(each)) > 1
            ),
            has_scarce_devices=np.array([each.has_scarce_devices for each in of_nodes], bool),
            spans=tuple(starmap(slice, pairwise(edges))),
        )

    def per_node(self, values: Callable[[ZoneState], Any]) -> NDArray[Any]:
        """Lay one array, or one value, from each zone end to end."""
        return np.concatenate([np.broadcast_to(values(z), len(z.fresh)) for z in self.zones])

    def running_servers(self) -> list[str]:
        running = (zone.physics.is_server & ~zone.stopped for zone in self.zones)
        return list(compress(self.numbers, chain.from_iterable(running)))

    def numbers_of(self, nodes: Sequence[str]) -> Indexes:
        """Each node's number, or -1 for one that is not in the fleet."""
        return np.fromiter(map(self.numbers.get, nodes, repeat(-1)), np.intp, len(nodes))

    @staticmethod
    def take(by_zone: Iterable[NDArray[Any]], numbers: Indexes, unknown: float) -> NDArray[Any]:
        """From an array for each zone, the values of the nodes with those numbers."""
        return np.concatenate([*by_zone, [unknown]]).take(numbers)

    def in_zones(self, test: Callable[[ZoneState], bool], numbers: Indexes) -> Flags:
        """Whether the nodes with those numbers are in a zone that passes the test."""
        return self.take([np.array([*map(test, self.zones)], bool)[self.zone_of]], numbers, False)

    def locate(self, node: str) -> tuple[ZoneState, int]:
        """The node's zone, and its index there."""
        zone = self.zones[self.zone_of[self.numbers[node]]]
        return zone, zone.physics.indexes[node]

    def with_pod(self, node: str, demand: Demand) -> "Fleet":
        """The fleet after a pod arrives, or with a negative demand after it leaves."""
        number = self.zone_of[self.numbers[node]]
        zone = self.zones[number]
        return self.with_zone(number, zone.with_pod(zone.physics.indexes[node], demand))

    def with_zone(self, number: int, state: ZoneState) -> "Fleet":
        """With a later state of one of its zones, whose nodes must be the same."""
        return replace(self, zones=(*self.zones[:number], state, *self.zones[number + 1 :]))
