"""Power figures for nodes that have no meter, or no meter of their own."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from coldaisle_models.hall.topology import Location
from coldaisle_models.support.arrays import Flags, Floats

CLEAR_LOAD_CHANGE = 0.2
"""A difference in load that even a coarse meter shows."""
FROZEN_READINGS = 20
"""Fewer equal readings in a row may come from a meter that updates slowly."""

LEAST_COOLING_SHARE = 0.003
"""Of the servers' power. A cooling meter that says less is in kilowatts, or of something else."""

GENERIC_CPUS = 64.0
"""Stands in for a size that is not known."""
_GENERIC_IDLE_WATTS_PER_CPU = 2.5
_GENERIC_BUSY_WATTS_PER_CPU = 6.0
_GENERIC_GPU_WATTS = 500.0

_LEAST_OWN_SLOPE = 0.15
"""From idle to full, a server's own power rises by more than this share of its usual level."""
_LEAST_TELLING_STEPS = 5
_SAME_METER_SPREAD = 0.25
"""How far one meter's readings can differ, as a share, when blades are asked minutes apart."""
_SEVERAL_SERVERS, _SURELY_SEVERAL_SERVERS = 1.5, 2.0
"""Few blades, and none, draw this many times what a generic server does."""


def generic_watts(locations: Sequence[Location], cpu_utilization: Floats) -> Floats:
    """What an ordinary server draws, for a zone with nothing better. Nodes are the last axis."""
    cpus = np.array([location.cpus or GENERIC_CPUS for location in locations])
    return _generic_watts(cpus, cpu_utilization)


def _generic_watts(cpus: Floats, cpu_utilization: Floats) -> Floats:
    return cpus * (_GENERIC_IDLE_WATTS_PER_CPU + _GENERIC_BUSY_WATTS_PER_CPU * cpu_utilization)


def chassis_members(locations: Sequence[Location]) -> list[list[int]]:
    """The indexes of the blades of each chassis that has more than one."""
    members = defaultdict(list)
    for index, location in enumerate(locations):
        if location.chassis is not None:
            members[location.rack, location.chassis].append(index)
    return [blades for blades in members.values() if len(blades) > 1]


class SharedMeters:
    """Tells where the blades of a chassis all report its meter. Each then draws an equal part.

    Their BMCs are asked at different moments, so the figures need not be equal. In every array,
    nodes are the last axis.
    """

    def __init__(self, locations: Sequence[Location]) -> None:
        self.chassis = chassis_members(locations)
        self._blades = np.array([blade for blades in self.chassis for blade in blades], np.intp)
        self._sizes = np.array([len(blades) for blades in self.chassis], np.intp)
        self._starts = self._sizes.cumsum() - self._sizes
        members = [locations[blade] for blade in self._blades]
        self._cpus = np.array([each.cpus or GENERIC_CPUS for each in members])
        self._gpu_watts = np.array([(each.gpus or 0) * _GENERIC_GPU_WATTS for each in members])

    def count_once(self, power_watts: Floats, cpu_utilization: Floats) -> Floats:
        """Each node's watts, from the readings of one moment alone."""
        if not self.chassis:
            return power_watts.copy()
        watts, load = self._of_blades(power_watts, cpu_utilization)
        shared = self._look_shared(watts, load).repeat(self._sizes, axis=-1)
        parts = (self._mean(watts) / self._sizes).repeat(self._sizes, axis=-1)
        counted = power_watts.copy()
        counted[..., self._blades] = np.where(shared, parts, watts)
        return counted

    def shared_throughout(self, power_watts: Floats, load: Floats) -> list[list[int]]:
        """The blades of each chassis that has one meter, from a history [time, node].

        With meters of their own, the busier blades would read more than the others.
        """
        if not self.chassis:
            return []
        watts, load = self._of_blades(power_watts, load)
        usual, look_shared = self._mean(watts), self._look_shared(watts, load)
        busier = load - self._mean(load).repeat(self._sizes, axis=-1)
        telling = self._spread(load) >= CLEAR_LOAD_CHANGE
        slope = self._mean(busier * watts) / np.where(telling, self._mean(busier**2), 1) / usual
        spread = self._spread(watts) / usual

        def is_shared(chassis: int) -> bool:
            steps, heard = telling[:, chassis], ~np.isnan(usual[:, chassis])
            if steps.sum() < _LEAST_TELLING_STEPS or self._gpu_watts[self._starts[chassis]]:
                steps = steps if steps.any() else heard
                return bool(2 * look_shared[steps, chassis].sum() > steps.sum())
            is_flat = abs(np.median(slope[steps, chassis])) < _LEAST_OWN_SLOPE
            return bool(is_flat and np.median(spread[steps, chassis]) <= _SAME_METER_SPREAD / 2)

        return [blades for number, blades in enumerate(self.chassis) if is_shared(number)]

    def _of_blades(self, power_watts: Floats, load: Floats) -> tuple[Floats, Floats]:
        watts = power_watts[..., self._blades].clip(min=1)
        return watts, np.where(np.isnan(watts), np.nan, load[..., self._blades])

    def _look_shared(self, watts: Floats, load: Floats) -> Flags:
        """The figures are equal, or too alike for their loads, or alike and too high for one."""
        usual = self._mean(watts)
        spread = self._spread(watts) / usual
        is_equal = (spread == 0) & (self._reduce(np.add, ~np.isnan(watts)) > 1)
        loads = self._spread(np.where(self._gpu_watts > 0, np.nan, load))
        busy = np.where(np.isnan(watts), np.nan, np.nan_to_num(load, nan=1.0))
        one, large_one = (
            self._mean(_generic_watts(cpus, busy) + self._gpu_watts)
            for cpus in (self._cpus, self._cpus.clip(min=GENERIC_CPUS))
        )
        # CPU use trails power, so for a moment a blade's own meter can seem to ignore it.
        ignores_load = (loads >= CLEAR_LOAD_CHANGE) & (spread <= _LEAST_OWN_SLOPE * loads)
        ignores_load &= usual > _SEVERAL_SERVERS * one
        is_too_high = usual > _SURELY_SEVERAL_SERVERS * large_one
        return is_equal | ignores_load | (is_too_high & (spread <= _SAME_METER_SPREAD))

    def _reduce(self, operation: np.ufunc, values: Floats | Flags) -> Floats:
        """From blades to their chassis."""
        return operation.reduceat(values, self._starts, axis=-1, dtype=float)

    def _mean(self, values: Floats) -> Floats:
        counts = self._reduce(np.add, ~np.isnan(values))
        return self._reduce(np.add, np.nan_to_num(values)) / np.where(counts > 0, counts, np.nan)

    def _spread(self, values: Floats) -> Floats:
        return self._reduce(np.fmax, values) - self._reduce(np.fmin, values)


def watts_without_model(locations: Sequence[Location], meters: Floats, cpu: Floats) -> Floats:
    """[time, node]: a node's meter, unless its load says more. Then it is a generic server.

    Each node keeps to one of the two, as a change between them would pass for a change of load.
    """
    varies = np.fmax.reduce(meters) > np.fmin.reduce(meters)
    by_load = (~np.isnan(cpu)).sum(axis=0) > varies * (~np.isnan(meters)).sum(axis=0)
    counted = SharedMeters(locations).count_once(meters, cpu)
    return np.where(by_load, generic_watts(locations, cpu), counted)
