"""Whether the supply air moved because its set point did. Arguments are hourly means [hour].

A controller that answers heat with colder air would pass for a plant in which cold air is dear.
"""

import numpy as np

from coldaisle_models.bundle.energy import NoSlope
from coldaisle_models.support.arrays import Floats
from coldaisle_models.training.energy.regression import daily_cycle, unexplained

_MOVED_KELVIN = 0.75
_LEAST_MOVED_HOURS = 12
_MOST_EXPLAINED = 0.5
"""Supply air whose variance load and weather explain beyond this share is not set by hand."""
_STEP_KELVIN, _STEP_HOURS = 1.0, 2
_LEAST_STEPS = 4
_VARIED_SHARE = 0.25
"""Faults do not fill this much of the time."""


def why_not_set_freely(
    times: Floats, heat_watts: Floats, supply_celsius: Floats, outdoor_celsius: Floats | None
) -> NoSlope | None:
    if np.isnan(supply_celsius).any():
        return NoSlope.NO_SUPPLY_READING
    if _moved_hours(supply_celsius) < _LEAST_MOVED_HOURS:
        return NoSlope.NEVER_MOVED
    has_weather = outdoor_celsius is not None and not np.isnan(outdoor_celsius).any()
    load = heat_watts / heat_watts.mean() - 1
    weather = outdoor_celsius if has_weather else None
    causes = [load, load**2, daily_cycle(times) if weather is None else weather]
    free = unexplained(supply_celsius, np.column_stack(causes))
    # Weather that is not measured drifts, while a set point steps.
    is_step = abs(free[_STEP_HOURS:] - free[:-_STEP_HOURS]) >= _STEP_KELVIN
    steps = (np.diff(is_step.astype(int), prepend=0) > 0).sum()
    is_explained = free.var() < (1 - _MOST_EXPLAINED) * supply_celsius.var()
    return (
        NoSlope.FOLLOWS_LOAD if is_explained or (steps < _LEAST_STEPS and not has_weather) else None
    )


def was_varied(times: Floats, heat_watts: Floats, supply_celsius: Floats) -> bool:
    """Whether it was stepped up and down for much of the time, and not by the clock."""
    known = ~np.isnan(supply_celsius) & (heat_watts > 0)
    if not known.any() or _moved_hours(supply_celsius[known]) < _VARIED_SHARE * known.sum():
        return False
    return not why_not_set_freely(times[known], heat_watts[known], supply_celsius[known], None)


def _moved_hours(celsius: Floats) -> int:
    return int((abs(celsius - np.quantile(celsius, 0.5, method="lower")) >= _MOVED_KELVIN).sum())
