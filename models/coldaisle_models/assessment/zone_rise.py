"""How a zone's inlets, taken together, follow its load.

Their mean has far less noise than any one of them, so it shows effects that an inlet model misses.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.stats import linregress

from coldaisle_models.hall.history import History
from coldaisle_models.physics.forecast import supply_celsius
from coldaisle_models.support.series import known_mean, lagged

_LEAST_BLOCKS = 12
_BLOCK_SECONDS = 3600
"""Errors in means over this long are taken to be independent."""


class Slope(NamedTuple):
    kelvin: float
    """From an idle zone to a full one."""
    error_kelvin: float
    """The standard error."""


def zone_rise(history: History, lag_seconds: float) -> Slope:
    """The least-squares slope of the mean inlet, less any measured supply air, on the mean load."""
    supply = supply_celsius(history)
    rise = history.columns["inlet_celsius"] - (0 if supply is None else supply)
    load = history.columns["cpu_utilization"]
    # Against each node's own mean, so that one that falls silent does not move the zone's.
    pairs = np.column_stack([known_mean(each - known_mean(each, 0), 1) for each in (load, rise)])
    known = ~np.isnan(pairs).any(axis=1)
    times, pairs = history.times[known], pairs[known]
    if len(times) < _LEAST_BLOCKS or not np.ptp(pairs[:, 0]):
        return Slope(0.0, math.inf)
    pairs[:, :1] = lagged(times, pairs[:, :1], lag_seconds)
    count = np.clip(np.ptp(times) // _BLOCK_SECONDS, _LEAST_BLOCKS, len(times))
    blocks = np.array([each.mean(axis=0) for each in np.array_split(pairs, int(count))])
    line = linregress(*blocks.T)
    # Inlets that never move leave the error undefined.
    return Slope(float(line.slope), float(np.nan_to_num(line.stderr)))
