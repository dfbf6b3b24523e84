"""What each power meter really measures: one node, a whole chassis, or nothing at all."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from coldaisle_models.hall.meters import CLEAR_LOAD_CHANGE, FROZEN_READINGS, SharedMeters
from coldaisle_models.hall.topology import Location
from coldaisle_models.support.arrays import Flags, Floats
from coldaisle_models.support.series import equal_runs, known_mean

_SLIGHT_LOAD_CHANGE = 0.05
"""A difference in load that a meter shows at least once in a whole history."""
_MANY_RUNS = 10


@dataclass(frozen=True)
class Meter:
    nodes: tuple[int, ...]
    """One node, or the blades that share the meter."""
    watts: Floats
    """The reading at each step, divided equally among the nodes."""
    is_slow: bool = False
    """It reports the average of many minutes."""

    @property
    def tells_own_power(self) -> bool:
        """Whether a reading is what one node draws at that moment."""
        return len(self.nodes) == 1 and not self.is_slow


def working_meters(locations: Sequence[Location], power_watts: Floats, load: Floats) -> list[Meter]:
    """Each meter once, without frozen readings. `load` is [time, node], from 0 to 1."""
    shared = SharedMeters(locations).shared_throughout(power_watts, load)
    alone = sorted(set(range(len(locations))).difference(*shared))
    meters = []
    for nodes in [*shared, *([node] for node in alone)]:
        watts = known_mean(power_watts[:, nodes], axis=1) / len(nodes)
        watts[_frozen(watts, load[:, nodes].mean(axis=1))] = np.nan
        if not np.isnan(watts).all():
            meters.append(Meter(tuple(nodes), watts))
    return meters


def _frozen(watts: Floats, load: Floats) -> Flags:
    """The runs of equal readings during which the load moved."""
    frozen = np.zeros(len(watts), bool)
    firsts, _, lengths = equal_runs(watts)
    if not len(firsts):
        return frozen
    load = np.where(np.isnan(watts), np.nan, load)
    change = np.fmax.reduceat(load, firsts) - np.fmin.reduceat(load, firsts)
    if len(firsts) == 1:
        stuck = change >= _SLIGHT_LOAD_CHANGE
    else:
        # A meter that always repeats itself for that long only updates slowly.
        usual = np.median(lengths) if len(firsts) >= _MANY_RUNS else 0
        stuck = (change >= CLEAR_LOAD_CHANGE) & (lengths >= max(FROZEN_READINGS, 2 * usual))
    frozen[~np.isnan(watts)] = np.repeat(stuck, lengths)
    return frozen
