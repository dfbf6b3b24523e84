"""The work that a zone did, as something that could have been placed otherwise."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.ndimage import binary_dilation

from coldaisle_models.assessment.findings import LoadSource
from coldaisle_models.hall.history import History
from coldaisle_models.hall.meters import GENERIC_CPUS, generic_watts
from coldaisle_models.hall.stopped import stopped_steps
from coldaisle_models.support.arrays import Flags, Floats
from coldaisle_models.support.errors import TooLittleDataError
from coldaisle_models.support.series import held, known_mean
from coldaisle_models.training.power import TrainedPower, train_power
from coldaisle_models.training.power.methods import LINEAR

_CPU = "cpu_utilization"

_LEAST_REQUESTS_SHARE = 0.8
_FULL_QUANTILE = 0.99
_LEAST_IDLE_SHARE = 0.12
"""Of its full power. A server that draws less is on standby."""
_LEAST_SPAN_SHARE = 0.15
"""A device whose power varies by less than this share does no work that could be moved."""


@dataclass(frozen=True)
class Load:
    history: History
    """With `cpu_utilization`, and with `cpus` for just the nodes that can take pods."""
    mean: float
    peak: float
    """Busy shares of all those CPUs."""
    off: Flags
    """When each node was switched off, [time, node]."""
    is_from_power: bool
    """No node reports its CPU use, so it is guessed."""
    has_sizes: bool
    """Otherwise the nodes are taken to be of one size."""

    @cached_property
    def power(self) -> TrainedPower | None:
        return train_power(self.history, LINEAR)

    @cached_property
    def watts(self) -> Floats:
        """[time, node]"""
        cpu = self.history.columns[_CPU]
        return self.power.watts if self.power else generic_watts(self.history.locations, cpu)

    @cached_property
    def has_requests(self) -> bool:
        """They are known for most of the nodes and times that have a load."""
        has_load = ~np.isnan(self.history.columns[_CPU])
        known = has_load & ~np.isnan(self.history.column("cpu_requested"))
        return bool(known.sum() > _LEAST_REQUESTS_SHARE * has_load.sum())

    @property
    def source(self) -> LoadSource:
        return "power" if self.is_from_power else "requests" if self.has_requests else "use"


def movable_load(history: History) -> Load:
    is_from_power = _CPU not in history.columns
    if is_from_power:
        utilization, off = _from_meters(history)
    else:
        utilization = history.columns[_CPU]
        off = (history.column("power_watts") == 0) | stopped_steps(history)
    reports = ~np.isnan(utilization).all(axis=0)
    cpus = np.array([location.cpus or 0.0 for location in history.locations]) * reports
    has_sizes = bool(cpus.any())
    if not has_sizes:
        cpus = GENERIC_CPUS * reports  # Only their being equal matters.
    locations = tuple(
        location.model_copy(update={"cpus": size or None})
        for location, size in zip(history.locations, cpus.tolist(), strict=True)
    )
    busy = np.where(off, 0.0, utilization)
    mean = float(np.nan_to_num(known_mean(busy, axis=0)) @ cpus / cpus.sum())
    peak = max(zone_share(busy, cpus).max(), mean)
    # From a server that is off, a power curve would learn that idling is free.
    running = np.where(off, np.nan, utilization)
    history = replace(history, locations=locations).with_column(_CPU, running)
    return Load(history, mean, peak, off, is_from_power, has_sizes)


def zone_share(shares: Floats, cpus: Floats) -> Floats:
    """The nodes' shares [time, node] as one for each step, weighted by their sizes.

    A silent node is taken to go on as before, or the few that report would pass for the zone.
    """
    usual, known = np.nan_to_num(known_mean(shares, axis=0)), held(shares)
    return np.where(np.isnan(known), usual, known) @ cpus / cpus.sum()


def _from_meters(history: History) -> tuple[Floats, Flags]:
    """Each node's utilisation and whether it was off, both [time, node].

    Each server is taken to idle at its lowest power, and to have the zone's usual span.
    """
    if "power_watts" not in history.columns:
        raise TooLittleDataError("no node reports power_watts or cpu_utilization")
    watts = history.columns["power_watts"]
    off = watts <= _LEAST_IDLE_SHARE * _quantile(watts, _FULL_QUANTILE)
    # Beside a time off, a reading may be the mean of running and not.
    steady = np.where(binary_dilation(off, np.ones((3, 1), bool)), np.nan, watts)
    idle, full = _quantile(steady, 1 - _FULL_QUANTILE), _quantile(steady, _FULL_QUANTILE)
    works = full - idle > _LEAST_SPAN_SHARE * full
    if not works.any():
        raise TooLittleDataError("no node reports cpu_utilization, and no node's power varies")
    span_watts = np.median((full - idle)[works])
    return np.where(works & ~off, (watts - idle) / span_watts, np.nan).clip(0, 1), off


def _quantile(watts: Floats, share: float) -> Floats:
    """Of each node. NaN where it has no reading, without the warning that NumPy gives for that."""
    found, metered = np.full(watts.shape[1], np.nan), ~np.isnan(watts).all(axis=0)
    if metered.any():
        found[metered] = np.nanquantile(watts[:, metered], share, axis=0)
    return found
