"""A history reduced to what inlet models learn from: power and rise, averaged over blocks."""

from dataclasses import dataclass

import numpy as np

from coldaisle_models.hall.history import History
from coldaisle_models.hall.meters import chassis_members
from coldaisle_models.hall.topology import Location
from coldaisle_models.physics.forecast import supply_celsius
from coldaisle_models.support.arrays import Flags, Floats, Indexes
from coldaisle_models.support.errors import TooLittleDataError
from coldaisle_models.support.series import held, known_mean, lagged

_BLOCK_SECONDS = 300.0
"""Air moves too slowly for finer steps to say more."""
_MAX_BLOCKS = 500
_MIN_BLOCKS = 12
_MIN_BLOCKS_BESIDE_OTHERS = 4
"""Enough for an inlet's offset, where the others' readings give it a pooled heat."""

_COOLEST_SHARE = 0.25

_MIN_LOAD_CHANGE = 0.1
"""As a share of a node's power. Less may be the meter's noise."""


@dataclass(frozen=True)
class Samples:
    """The blades of a chassis are one inlet, so that its readings count once."""

    locations: tuple[Location, ...]
    times: Floats
    watts: Floats
    """[time, node], less `typical_watts`, without holes."""
    typical_watts: Floats
    starts: Indexes
    """The first step of each block."""
    kelvin: Floats
    """[block, inlet]: the rise, less its mean."""
    celsius: Floats
    """[block, inlet]: the reading."""
    inlet_of: Indexes
    """Each node's inlet, or -1 if it has too few readings."""
    mean_kelvin: Floats
    """Each node's mean rise."""
    supply_kelvin: Floats
    """[time, 1]: the supply air, less its mean."""
    typical_supply_celsius: float

    @property
    def sensed(self) -> Flags:
        return self.inlet_of >= 0

    @property
    def inlet_nodes(self) -> Indexes:
        """One node of each inlet."""
        inlets, nodes = np.unique(self.inlet_of, return_index=True)
        return nodes[inlets >= 0]

    def felt_watts(self, lag_seconds: float) -> Floats:
        """[block, node]: `watts` as the inlets feel them."""
        return block_means(lagged(self.times, self.watts, lag_seconds), self.starts)

    def felt_supply(self, lag_seconds: float) -> Floats:
        """[block, 2]: the supply air's swing, and what a lag would add to it."""
        if not self.supply_kelvin.any():
            return np.zeros((len(self.starts), 2))
        late = lagged(self.times, self.supply_kelvin, lag_seconds) - self.supply_kelvin
        return block_means(np.hstack([self.supply_kelvin, late]), self.starts)

    def by_node(self, by_inlet: Floats) -> Floats:
        """Spread the last axis from inlets to nodes, with 0 for nodes that have none."""
        return by_inlet[..., self.inlet_of] * self.sensed


def take_samples(history: History, watts: Floats) -> Samples:
    """`watts` is each node's own power, [time, node]."""
    if "inlet_celsius" not in history.columns:
        raise TooLittleDataError("no node reports inlet_celsius")
    reporting = (~np.isnan(watts)).sum(axis=1)
    if not reporting.any():
        raise TooLittleDataError("no node reports power_watts or cpu_utilization")

    readings = history.columns["inlet_celsius"]
    supply = supply_celsius(history)
    if supply is None:
        supply = _stand_in(readings)
    rise: Floats = readings - supply
    rise[reporting < np.median(reporting[reporting > 0]) / 2] = np.nan
    starts = _block_starts(history)
    rise = block_means(rise, starts)
    blocks = (~np.isnan(rise)).sum(axis=0)
    sensed = blocks >= _MIN_BLOCKS_BESIDE_OTHERS
    if blocks.max() < _MIN_BLOCKS:
        raise TooLittleDataError("there are too few inlet readings taken while the load was known")

    typical = _typical_watts(history.locations, watts)
    mean_kelvin = known_mean(rise, axis=0)
    inlet_of = _inlets(history.locations, sensed)
    samples = Samples(
        locations=history.locations,
        times=history.times,
        watts=np.nan_to_num(held(watts) - typical),
        typical_watts=typical,
        starts=starts,
        kelvin=_by_inlet(rise - mean_kelvin, inlet_of),
        celsius=_by_inlet(block_means(readings, starts), inlet_of),
        inlet_of=inlet_of,
        mean_kelvin=np.nan_to_num(mean_kelvin),
        supply_kelvin=_swing(supply),
        typical_supply_celsius=float(np.nanmean(supply)),
    )
    if not (np.ptp(samples.felt_watts(_BLOCK_SECONDS), axis=0) > _MIN_LOAD_CHANGE * typical).any():
        raise TooLittleDataError("the load never changed, so its heat cannot be seen")
    return samples


def _block_starts(history: History) -> Indexes:
    step = history.step_seconds
    steps = max(round(_BLOCK_SECONDS / step), -(-len(history.times) // _MAX_BLOCKS))
    block = np.round((history.times - history.times[0]) / step) // steps
    return np.unique(block, return_index=True)[1]


def block_means(values: Floats, starts: Indexes) -> Floats:
    known = ~np.isnan(values)
    count = np.add.reduceat(known, starts, dtype=float)
    return np.add.reduceat(np.where(known, values, 0), starts) / np.where(count, count, np.nan)


def _stand_in(readings: Floats) -> Floats:
    """[time, 1]: the supply air as the coolest inlets show it, since they take in least exhaust.

    The cooling answers load, so without this the readings would say that load cools the room. The
    heat that reaches the coolest inlets is lost with it, which errs toward claiming too little.
    """
    means = known_mean(readings, axis=0)
    count = (~np.isnan(readings)).sum(axis=0)
    steady = np.flatnonzero(count >= count.max() / 2)
    coolest = steady[np.argsort(means[steady])][: max(round(_COOLEST_SHARE * len(steady)), 1)]
    return (means[coolest].mean() + known_mean((readings - means)[:, coolest], axis=1))[:, None]


def _swing(supply: Floats) -> Floats:
    return np.nan_to_num(held(known_mean(supply, axis=1)[:, None]) - np.nanmean(supply))


def _by_inlet(by_node: Floats, inlet_of: Indexes) -> Floats:
    nodes = np.argsort(inlet_of, kind="stable")[np.count_nonzero(inlet_of < 0) :]
    starts = np.unique(inlet_of[nodes], return_index=True)[1]
    return block_means(by_node.T[nodes], starts).T


def _typical_watts(locations: tuple[Location, ...], watts: Floats) -> Floats:
    """A silent server is taken to be like the others, and other equipment to draw nothing."""
    means = known_mean(watts, axis=0)
    is_server = np.array([location.cpus is not None for location in locations])
    return np.where(np.isnan(means), is_server * np.nanmedian(means), means)


def _inlets(locations: tuple[Location, ...], sensed: Flags) -> Indexes:
    leader = np.arange(len(locations))
    for blades in chassis_members(locations):
        leader[blades] = blades[0]
    inlet_of = np.full(len(locations), -1)
    inlet_of[sensed] = np.unique(leader[sensed], return_inverse=True)[1]
    return inlet_of
