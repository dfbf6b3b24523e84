"""The work that a zone did, as something that could have been placed otherwise."""

from dataclasses import dataclass, replace

import numpy as np

from coldaisle_models.hall.history import History
from coldaisle_models.hall.meters import GENERIC_CPUS
from coldaisle_models.support.arrays import Floats
from coldaisle_models.support.errors import TooLittleDataError
from coldaisle_models.support.series import held, known_mean

_CPU = "cpu_utilization"

_IDLE_AND_FULL_QUANTILES = (0.01, 0.99)
_LEAST_SPAN_SHARE = 0.15
"""A device whose power varies by less than this share does no work that could be moved."""


@dataclass(frozen=True)
class Load:
    history: History
    """With `cpu_utilization`, and with `cpus` for just the nodes that can take pods."""
    mean: float
    peak: float
    """Busy shares of all those CPUs."""


def movable_load(history: History) -> Load:
    utilization = history.columns[_CPU] if _CPU in history.columns else _from_meters(history)
    reports = ~np.isnan(utilization).all(axis=0)
    cpus = np.array([location.cpus or 0.0 for location in history.locations]) * reports
    if not cpus.any():
        cpus = GENERIC_CPUS * reports  # Only their being equal matters.
    locations = tuple(
        location.model_copy(update={"cpus": size or None})
        for location, size in zip(history.locations, cpus.tolist(), strict=True)
    )
    # A silent node is taken to go on as before, or the few that report would pass for the zone.
    off = history.column("power_watts") == 0
    busy = np.where(off, 0.0, utilization)
    usual, known = np.nan_to_num(known_mean(busy, axis=0)), held(busy)
    by_step = np.where(np.isnan(known), usual, known) @ cpus / cpus.sum()
    mean = float(usual @ cpus / cpus.sum())
    # From a server that is off, a power curve would learn that idling is free.
    running = np.where(off, np.nan, utilization)
    history = replace(history, locations=locations).with_column(_CPU, running)
    return Load(history, mean, max(by_step.max(), mean))


def _from_meters(history: History) -> Floats:
    """Each server is taken to idle at its lowest power, and to have the zone's usual span."""
    if "power_watts" not in history.columns:
        raise TooLittleDataError("no node reports power_watts or cpu_utilization")
    watts = np.where(history.columns["power_watts"] > 0, history.columns["power_watts"], np.nan)
    metered = ~np.isnan(watts).all(axis=0)
    idle, full = np.full((2, watts.shape[1]), np.nan)
    idle[metered], full[metered] = np.nanquantile(watts[:, metered], _IDLE_AND_FULL_QUANTILES, 0)
    works = full - idle > _LEAST_SPAN_SHARE * full
    if not works.any():
        raise TooLittleDataError("no node reports cpu_utilization, and no node's power varies")
    return np.where(works, (watts - idle) / np.median((full - idle)[works]), np.nan).clip(0, 1)
