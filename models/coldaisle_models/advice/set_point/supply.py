"""What the supply air is, with or without a sensor, and which set point it shows.

The two differ when a sensor is off, a unit drifts or falls behind, or the advice is not obeyed.
"""

import math
from dataclasses import replace

from coldaisle_models.advice.actuation import Actuation
from coldaisle_models.advice.advice_state import AdviceState, fixed_celsius
from coldaisle_models.advice.air import Air
from coldaisle_models.state.zone import ZoneState
from coldaisle_models.support.arrays import Flags

STEP_KELVIN = 0.5
"""The largest raise in one settling time."""
LEAD_KELVIN = 1.0
"""How far a raise may run ahead of the air. Less would stall on a sensor of whole degrees."""

_ARRIVED_KELVIN = 0.05


def observe(
    state: ZoneState,
    is_down: Flags,
    before: AdviceState,
    now: float,
    actuation: Actuation | None = None,
) -> AdviceState:
    """Follow the air to this moment."""
    advice_state = before
    if state.has_supply_reading and before.memory.first_supply_celsius is None:
        advice_state = before.remembering(first_supply_celsius=round(state.supply_celsius, 1))
    fixed = fixed_celsius(state, advice_state.memory) or math.nan
    in_force, inferred = before.in_force(now), before.memory.inferred_supply_celsius
    set_point = in_force.supply_celsius if in_force else fixed
    if actuation:
        set_point = fixed + actuation.shift_kelvin

    if before.air and before.air.can_continue(state, now):
        air = before.air.after(state, is_down, set_point, now)
        if inferred is not None:
            inferred += air.drift_kelvin - before.air.drift_kelvin
    else:
        then, left = _last_known(state, before, now)
        if actuation and in_force:
            then = set_point
        air = Air.begin(state, is_down, set_point + left * (then - set_point), now)
        advice_state = replace(advice_state, baseline=None)
        if inferred is not None:
            inferred = set_point + left * (inferred - set_point)

    has_fallen_back = not in_force and abs(air.expected_celsius - fixed) < _ARRIVED_KELVIN
    offset = before.memory.supply_offset_kelvin
    if state.has_supply_reading:
        inferred = state.supply_celsius
        if offset is None:
            offset = round(inferred - fixed, 1) if has_fallen_back else 0.0
        # Warm air that has since cooled was no offset of the sensor.
        offset = min(offset, max(round(inferred - min(air.expected_celsius, fixed), 1), 0.0))
        if in_force and state.policy.fixed_supply_celsius is None:
            offset = min(offset, _fall_kelvin(state, air, set_point, fixed))
    elif inferred is None or (has_fallen_back and before.air):
        inferred = air.expected_celsius if state.policy.fixed_supply_celsius else None
    advice_state = advice_state.remembering(
        inferred_supply_celsius=inferred, supply_offset_kelvin=offset
    )
    return replace(advice_state, air=air)


def shown_set_point_celsius(
    state: ZoneState, advice_state: AdviceState, *, has_controller: bool
) -> float | None:
    """The set point at which the inlets were read, erring toward cold.

    The advice is this plus the room that the inlets have. So it is never warmer than what was asked
    for: air that is warmer still would be just as much warmer than the next set point.
    """
    memory, fixed = advice_state.memory, fixed_celsius(state, advice_state.memory)
    supply = memory.inferred_supply_celsius
    if advice_state.air is None or fixed is None or supply is None:
        return None
    offset = memory.supply_offset_kelvin or 0.0
    if has_controller or _may_be_heating(state, supply, fixed):
        return min(supply - min(offset, 0.0), advice_state.air.expected_celsius)
    # Advice that only stands in the status may be ignored. That must not drive it to its floor.
    return min(supply - max(offset, 0.0), max(advice_state.air.expected_celsius, fixed))


def _fall_kelvin(state: ZoneState, air: Air, set_point: float, first_celsius: float) -> float:
    """How far the air fell, as a negative number, when asked to stay as it was first read.

    The sensor reads low by that much. The inlets must have fallen too, or the reading is false.
    """
    moved = max(state.supply_celsius - first_celsius, air.drift_kelvin)
    if set_point > first_celsius + STEP_KELVIN or moved > -STEP_KELVIN:
        return 0.0
    return round(moved - (air.expected_celsius - first_celsius), 1)


def _may_be_heating(state: ZoneState, supply_celsius: float, fixed_celsius: float) -> bool:
    """Whether the advice itself may be why an inlet is hot.

    A fixed set point that was taken from a sensor may be too high, and so may advice just under it.
    """
    headroom = state.redline_celsius - state.inlet_reading_celsius
    is_hot = bool((headroom <= state.policy.margin_kelvin / 2).any())
    is_warmer = supply_celsius > fixed_celsius + _ARRIVED_KELVIN
    return state.policy.fixed_supply_celsius is None and is_warmer and is_hot


def _last_known(state: ZoneState, before: AdviceState, now: float) -> tuple[float, float]:
    """The set point that was last known to be in the air, and the share of it that still is."""
    if before.air and not math.isnan(before.air.expected_celsius):
        since, celsius = before.air.at, before.air.expected_celsius
    elif advice := before.advice or before.memory.withdrawn_advice:
        since, celsius = advice.expires_at.timestamp(), advice.supply_celsius
    else:
        return 0.0, 0.0
    return celsius, math.exp(min(since - now, 0.0) / state.policy.advice.cooling_lag_seconds)
