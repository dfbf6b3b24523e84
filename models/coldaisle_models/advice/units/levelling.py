"""A zone as it would be if its units had all been moved alike."""

import math
from dataclasses import replace
from statistics import fmean

import numpy as np

from coldaisle_models.advice.actuation import Actuation
from coldaisle_models.advice.advice_state import AdviceState, UnitsState
from coldaisle_models.physics.mixing import Mixing
from coldaisle_models.state.zone import ZoneState
from coldaisle_models.support.arrays import Floats

_GRACE_SECONDS = 120.0
"""One lost reply must not undo set points that took hours to reach."""
_EVEN_KELVIN = 0.1


def follow_units(
    state: ZoneState, before: UnitsState | None, actuation: Actuation | None, now: float
) -> UnitsState | None:
    """None unless several units are in Control."""
    if actuation is None or len(shifts := actuation.unit_shifts_kelvin) < 2:
        return None
    if before is None or now < before.at:
        return UnitsState(now, shifts, ready_at=now, stepped_at=now)
    left = math.exp((before.at - now) / state.policy.advice.cooling_lag_seconds)
    felt = {
        unit: kelvin + left * (before.felt_kelvin.get(unit, kelvin) - kelvin)
        for unit, kelvin in shifts.items()
    }
    ready_at = now if actuation.may_raise else before.ready_at
    return replace(before, at=now, felt_kelvin=felt, ready_at=ready_at)


def are_ready(units: UnitsState) -> bool:
    return units.at - units.ready_at <= _GRACE_SECONDS


def are_uneven(units: UnitsState | None) -> bool:
    return units is not None and np.ptp(list(units.felt_kelvin.values())) > _EVEN_KELVIN


def usable_mixing(state: ZoneState, units: UnitsState) -> Mixing | None:
    """The zone's shares, if every unit in them obeys."""
    mixing = state.physics.mixing
    is_usable = mixing and are_ready(units) and set(mixing.units) <= units.felt_kelvin.keys()
    return mixing if is_usable else None


def departures_kelvin(mixing: Mixing, units: UnitsState) -> Floats:
    """How much further each inlet's air was moved than the mean of all units'."""
    return mixing.shares @ mixing.in_order(units.felt_kelvin) - fmean(units.felt_kelvin.values())


def levelled(
    state: ZoneState, advice_state: AdviceState, actuation: Actuation | None
) -> tuple[ZoneState, Actuation | None]:
    """Errors in the shares do no harm here, as `set_points` adds back what is taken off."""
    units = advice_state.units
    if not (units and actuation and are_ready(units)):
        return state, actuation
    kelvin: Floats | float
    if mixing := usable_mixing(state, units):
        kelvin = departures_kelvin(mixing, units)
    elif advice_state.advice and advice_state.advice.unit_supply_celsius:
        # It is not known which inlets a probe cools, so their room justifies no raise.
        kelvin = max(units.felt_kelvin.values()) - fmean(units.felt_kelvin.values())
        actuation = replace(actuation, may_raise=False)
    else:
        return state, actuation
    state = replace(
        state,
        inlet_celsius=state.inlet_celsius - kelvin,
        inlet_reading_celsius=state.inlet_reading_celsius - kelvin,
    )
    return state, replace(actuation, shift_kelvin=fmean(actuation.unit_shifts_kelvin.values()))
