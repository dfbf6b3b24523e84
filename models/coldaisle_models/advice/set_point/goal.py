"""Where the set point should go inside the safe range: to the least total power, or to learn."""

import math
from typing import NamedTuple

import numpy as np

from coldaisle_models.advice.reasons import Reason
from coldaisle_models.advice.records import Memory
from coldaisle_models.advice.set_point.best import (
    RECOMMENDED_CELSIUS,
    Best,
    best_set_point,
    no_colder_than,
)
from coldaisle_models.physics.total_power import OperatingPoint
from coldaisle_models.state.zone import ZoneState

PROBE_KELVIN = 4.0
"""The span of a probe's set points."""
_PROBE_LEVELS = (0.0, 1.0, 0.5)
_HOLD_SECONDS = 11 * 3600
"""Long enough for the room's stored heat to show, and out of step with the day's load."""
_DAY_SECONDS = 86_400
_LONGEST_PROBE_SECONDS = 10 * _DAY_SECONDS
_PROBE_EVERY_SECONDS = 30 * _DAY_SECONDS
_KNOWN_REGRET = 0.0005
"""The slope is known once more knowledge is expected to save less than this share of the total."""
_TRIED_SHARE = 0.1
"""Of the metered hours. Air that was cold for less may have been an emergency."""


class Goal(NamedTuple):
    celsius: float
    reason: Reason
    """Why the set point stays there once it has arrived."""
    best_celsius: float | None
    """None without evidence."""


def find_goal(
    state: ZoneState,
    memory: Memory,
    safe_range: tuple[float, float],
    fixed_celsius: float,
    present_celsius: float,
    now: float,
) -> Goal:
    offset = memory.supply_offset_kelvin or 0.0
    point = operating_point(state, memory)
    if not state.policy.advice.probe:
        tried = _coldest_tried_celsius(state, offset)
        safe_range = no_colder_than(min(RECOMMENDED_CELSIUS, fixed_celsius, tried), safe_range)
    best = best_set_point(
        state.total_power, point, safe_range, fixed_celsius, present_celsius, offset
    )
    goal = Goal(fixed_celsius, Reason.NO_EVIDENCE, None)
    if best:
        goal = Goal(best.celsius, Reason.LEAST_POWER, best.celsius)
    if _should_probe(state, memory, best, now):
        is_metered = best and state.total_power.plant.basis == "meter"
        centre = best.likeliest_celsius if best and is_metered else goal.celsius
        goal = Goal(_probe_celsius(centre, safe_range, now), Reason.PROBING, goal.best_celsius)

    # Processors warm by at most a kelvin for each kelvin of air.
    headroom = np.fmin.reduce(state.processor_headroom_kelvin, initial=math.inf)
    air_celsius = min(point.supply_celsius - offset, present_celsius)
    warmest = max(air_celsius + headroom, min(fixed_celsius, present_celsius))
    if warmest < goal.celsius:
        return Goal(float(warmest), Reason.NEAR_THROTTLING, goal.best_celsius)
    return goal


def operating_point(state: ZoneState, memory: Memory) -> OperatingPoint:
    """The state's own supply air is a stand-in where there is no sensor."""
    supply = memory.inferred_supply_celsius or state.supply_celsius
    return state.operating_point._replace(supply_celsius=supply)


def starts_a_probe(memory: Memory, now: float) -> bool:
    """Whether probing now would be a new probe, and not the last one going on."""
    return not memory.probed_at or now - memory.probed_at.timestamp() >= _PROBE_EVERY_SECONDS


def _coldest_tried_celsius(state: ZoneState, sensor_offset_kelvin: float) -> float:
    """The coldest set point at which the meter has seen the hall run, to half a kelvin."""
    fit = state.total_power.plant_fit
    supplies = [hour[2] for hour in fit.hours if hour[2] is not None] if fit else []
    if not supplies:
        return math.inf
    return round(2 * (float(np.quantile(supplies, _TRIED_SHARE)) - sensor_offset_kelvin)) / 2


def _should_probe(state: ZoneState, memory: Memory, best: Best | None, now: float) -> bool:
    """A probe costs energy, so one that cannot learn is not begun, and none goes on for ever."""
    if not (state.policy.advice.probe and state.has_supply_reading and state.has_cooling_reading):
        return False
    if best and state.total_power.plant.basis == "meter" and best.regret < _KNOWN_REGRET:
        return False
    since = memory.probed_at.timestamp() if memory.probed_at else now
    return starts_a_probe(memory, now) or now - since < _LONGEST_PROBE_SECONDS


def _probe_celsius(centre_celsius: float, safe_range: tuple[float, float], now: float) -> float:
    coldest, warmest = safe_range
    high = min(max(centre_celsius + PROBE_KELVIN / 2, coldest + PROBE_KELVIN), warmest)
    low = max(high - PROBE_KELVIN, coldest)
    return low + (high - low) * _PROBE_LEVELS[int(now // _HOLD_SECONDS) % len(_PROBE_LEVELS)]
