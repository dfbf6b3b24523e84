"""Days of telemetry from a simulated hall."""

import numpy as np

from coldaisle_lab.halls.air import LAG_SECONDS, SUPPLY_CELSIUS, Air
from coldaisle_lab.halls.hall import Hall
from coldaisle_models.hall.history import History
from coldaisle_models.support.arrays import Floats

_DEFAULT_END = 1_750_000_020.0
_DAY_SECONDS = 86_400.0
_NODE_HOLD_SECONDS = 2700.0
_ZONE_HOLD_SECONDS = 5400.0
_OWN_SHARE_WHEN_TOGETHER = 0.2


def simulate_history(
    hall: Hall,
    hours: float = 72.0,
    seed: int = 0,
    *,
    together: bool = False,
    step_seconds: float = 60.0,
    end: float = _DEFAULT_END,
    supply_celsius: float = SUPPLY_CELSIUS,
    lag_seconds: float = LAG_SECONDS,
) -> History:
    """Readings up to `end`, in Unix seconds.

    Each node holds a load for a while and then takes another. With `together`, most of that load
    is common to the hall, as it is under a scheduler that spreads.
    """
    random = np.random.default_rng([seed, 1])
    times = end - step_seconds * np.arange(round(hours * 3600 / step_seconds))[::-1]
    own = _held_levels(len(times), len(hall.locations), step_seconds / _NODE_HOLD_SECONDS, random)
    common = 0.5 + 0.4 * np.sin(2 * np.pi * times / _DAY_SECONDS)[:, None]
    own_share = 0.75
    if together:
        jumps = _held_levels(len(times), 1, step_seconds / _ZONE_HOLD_SECONDS, random)
        common, own_share = (common + jumps) / 2, _OWN_SHARE_WHEN_TOGETHER
    load = own_share * own + (1 - own_share) * common

    air = Air(hall, load[0], seed=seed, supply_celsius=supply_celsius, lag_seconds=lag_seconds)
    rows = []
    gpu_load = _held_levels(len(times), len(hall.nodes), step_seconds / _NODE_HOLD_SECONDS, random)
    # One product for all steps reads a large hall's heat once, and not at each of them.
    rises = hall.rise_kelvin(load, gpu_load)
    for utilization, gpu_utilization, settled in zip(load, gpu_load, rises, strict=True):
        air.gpu_utilization = gpu_utilization
        air.approach(settled, utilization, step_seconds)
        rows.append(air.measure())
    columns = {field: np.array([row[field] for row in rows]) for field in rows[0]}
    return History(hall.locations, times, step_seconds, columns)


def _held_levels(steps: int, series: int, chance: float, random: np.random.Generator) -> Floats:
    """[step, series] of levels from 0 to 1, each replaced with `chance` at every step."""
    changes = random.random((steps, series)) < chance
    last_change = np.maximum.accumulate(np.arange(steps)[:, None] * changes, axis=0)
    return np.take_along_axis(random.random((steps, series)), last_change, axis=0)
