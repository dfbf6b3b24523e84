"""Takes the flicker out of the readings that set the units' limits.

With a set point for each unit, many inlets are at their limit, and one of them is always being
tipped to the next degree. What load and the set points explain, and any larger change, still
counts at once.
"""

import math
from dataclasses import replace
from statistics import fmean

import numpy as np

from coldaisle_models.advice.advice_state import AdviceState, Smoothed
from coldaisle_models.advice.units.levelling import usable_mixing
from coldaisle_models.state.zone import ZoneState

_FLICKER_KELVIN = 0.5
_SMOOTHING_SECONDS = 600.0


def smoothed(state: ZoneState, advice_state: AdviceState) -> tuple[ZoneState, AdviceState]:
    """`state` is levelled, and has the heat that is still to come."""
    units, supply = advice_state.units, state.supply_celsius
    if units is None:
        return state, advice_state
    if not state.has_supply_reading or usable_mixing(state, units) is None:
        return state, replace(advice_state, units=replace(units, smoothed=None))
    mean = latest = np.append(state.inlet_celsius, supply) - fmean(units.felt_kelvin.values())
    if (before := units.smoothed) and before.celsius.shape == latest.shape:
        warming = state.physics.heat.warming_kelvin(state.power_watts - before.power_watts)
        expected = before.celsius + np.append(warming, 0.0)
        mean = latest + math.exp((before.at - units.at) / _SMOOTHING_SECONDS) * (expected - latest)
    most = min(_FLICKER_KELVIN, state.policy.margin_kelvin / 4)
    flicker = np.clip(latest - mean, -most, most)
    units = replace(units, smoothed=Smoothed(units.at, latest - flicker, state.power_watts))
    return (
        replace(state, inlet_celsius=state.inlet_celsius - flicker[:-1]),
        replace(advice_state, units=units).remembering(
            inferred_supply_celsius=supply - float(flicker[-1])
        ),
    )
