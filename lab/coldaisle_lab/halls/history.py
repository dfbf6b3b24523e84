"""Days of telemetry from a simulated hall."""

from collections.abc import Callable

import numpy as np

from coldaisle_lab.halls.air import LAG_SECONDS, SUPPLY_CELSIUS, Air
from coldaisle_lab.halls.hall import Hall
from coldaisle_lab.halls.plants import Weather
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
    supply_celsius: float | Callable[[Floats], Floats] = SUPPLY_CELSIUS,
    lag_seconds: float = LAG_SECONDS,
    weather: Weather | None = None,
) -> History:
    """Readings up to `end`, in Unix seconds.

    Each node holds a load for a while and then takes another. With `together`, most of that load
    is common to the hall, as it is under a scheduler that spreads. `supply_celsius` may be a
    function of the times, such as `varied_set_points`. With `weather`, the plant has a meter.
    """
    random = np.random.default_rng([seed, 1])
    times = end - step_seconds * np.arange(round(hours * 3600 / step_seconds))[::-1]
    load = wandering_load(times, step_seconds, len(hall.locations), random, together=together)
    supply = supply_celsius(times) if callable(supply_celsius) else 0 * times + supply_celsius
    outdoor = (weather or Weather()).celsius(times)
    air = Air(
        hall,
        load[0],
        seed=seed,
        supply_celsius=supply[0],
        lag_seconds=lag_seconds,
        has_cooling_meter=weather is not None,
    )
    rows = []
    gpu_load = _held_levels(len(times), len(hall.nodes), step_seconds / _NODE_HOLD_SECONDS, random)
    # One product for all steps reads a large hall's heat once, and not at each of them.
    rises = hall.rise_kelvin(load, gpu_load)
    for step in range(len(times)):
        air.gpu_utilization = gpu_load[step]
        air.supply_celsius, air.outdoor_celsius = float(supply[step]), float(outdoor[step])
        air.approach(rises[step], load[step], step_seconds)
        rows.append(air.measure())
    columns = {field: np.array([row[field] for row in rows]) for field in rows[0]}
    return History(hall.locations, times, step_seconds, columns)


def wandering_load(
    times: Floats,
    step_seconds: float,
    nodes: int,
    random: np.random.Generator,
    *,
    together: bool = False,
) -> Floats:
    """Utilisations [step, node] that follow the day, and jump now and then."""
    own = _held_levels(len(times), nodes, step_seconds / _NODE_HOLD_SECONDS, random)
    common = 0.5 + 0.4 * np.sin(2 * np.pi * times / _DAY_SECONDS)[:, None]
    own_share = 0.75
    if together:
        jumps = _held_levels(len(times), 1, step_seconds / _ZONE_HOLD_SECONDS, random)
        common, own_share = (common + jumps) / 2, _OWN_SHARE_WHEN_TOGETHER
    return own_share * own + (1 - own_share) * common


def varied_set_points(
    coldest_celsius: float, warmest_celsius: float, hold_hours: float = 7.0, seed: int = 0
) -> Callable[[Floats], Floats]:
    """Set points in half degrees, drawn anew after each hold, as a function of Unix times."""

    def at(times: Floats) -> Floats:
        holds = ((times - times[0]) // (3600 * hold_hours)).astype(int)
        drawn = np.random.default_rng([seed, 3]).uniform(
            coldest_celsius, warmest_celsius, holds[-1] + 1
        )
        return (np.round(2 * drawn) / 2)[holds]

    return at


def _held_levels(steps: int, series: int, chance: float, random: np.random.Generator) -> Floats:
    """[step, series] of levels from 0 to 1, each replaced with `chance` at every step."""
    changes = random.random((steps, series)) < chance
    last_change = np.maximum.accumulate(np.arange(steps)[:, None] * changes, axis=0)
    return np.take_along_axis(random.random((steps, series)), last_change, axis=0)
