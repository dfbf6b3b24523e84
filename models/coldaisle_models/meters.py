"""Power figures for nodes that have no meter, or no meter of their own."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from coldaisle_models.arrays import Floats
from coldaisle_models.topology import Location

CLEAR_LOAD_CHANGE = 0.2
"""A difference in load that even a coarse meter shows."""
FROZEN_READINGS = 20
"""Fewer equal readings in a row may come from a meter that updates slowly."""

GENERIC_CPUS = 64.0
"""Stands in for a size that is not known."""
_GENERIC_IDLE_WATTS_PER_CPU = 2.5
_GENERIC_BUSY_WATTS_PER_CPU = 6.0


def generic_watts(locations: Sequence[Location], cpu_utilization: Floats) -> Floats:
    """What an ordinary server draws, for a zone with nothing better. Nodes are the last axis."""
    cpus = np.array([location.cpus or GENERIC_CPUS for location in locations])
    return cpus * (_GENERIC_IDLE_WATTS_PER_CPU + _GENERIC_BUSY_WATTS_PER_CPU * cpu_utilization)


def chassis_members(locations: Sequence[Location]) -> list[list[int]]:
    """The indexes of the blades of each chassis that has more than one."""
    members = defaultdict(list)
    for index, location in enumerate(locations):
        if location.chassis is not None:
            members[location.rack, location.chassis].append(index)
    return [blades for blades in members.values() if len(blades) > 1]


class SharedMeters:
    """Where all blades of a chassis report the same figure, each draws an equal part of it."""

    def __init__(self, locations: Sequence[Location]) -> None:
        chassis = chassis_members(locations)
        self._blades = np.array([blade for blades in chassis for blade in blades], np.intp)
        self._sizes = np.array([len(blades) for blades in chassis], np.intp)
        self._starts = self._sizes.cumsum() - self._sizes

    def count_once(self, power_watts: Floats) -> Floats:
        reported = power_watts[self._blades]
        least, most = (each.reduceat(reported, self._starts) for each in (np.fmin, np.fmax))
        shared = (least == most) & (np.add.reduceat(~np.isnan(reported), self._starts) > 1)
        counted = power_watts.copy()
        parts = (most / self._sizes).repeat(self._sizes)
        counted[self._blades] = np.where(shared.repeat(self._sizes), parts, reported)
        return counted


def watts_without_model(locations: Sequence[Location], meters: Floats, cpu: Floats) -> Floats:
    """[time, node]: a node's meter, unless its load says more. Then it is a generic server.

    Each node keeps to one of the two, as a change between them would pass for a change of load.
    """
    varies = np.fmax.reduce(meters) > np.fmin.reduce(meters)
    by_load = (~np.isnan(cpu)).sum(axis=0) > varies * (~np.isnan(meters)).sum(axis=0)
    counted = list(map(SharedMeters(locations).count_once, meters))
    return np.where(by_load, generic_watts(locations, cpu), counted)
