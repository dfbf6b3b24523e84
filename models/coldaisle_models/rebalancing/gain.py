"""What a change of placement is worth, and how far the models can be trusted on that."""

import math
from collections.abc import Callable, Iterator
from functools import lru_cache

import numpy as np

from coldaisle_models.bundle.manifest import Contest
from coldaisle_models.physics.total_power import smooth_peak
from coldaisle_models.rebalancing.moves import Gain
from coldaisle_models.state.fleet import Fleet
from coldaisle_models.state.zone import ZoneState
from coldaisle_models.support.arrays import Floats

_Total = Callable[[ZoneState, Floats | float, float], Floats]
"""A zone's watts, given offsets to its inlets and the watts of nodes that are off."""

_UNTRIED_INLET_ERROR_KELVIN = 0.3
_UNTRIED_POWER_ERROR_SHARE = 0.05
"""For models whose history was too short to hold any of it back."""

_DRAWS = 64
_STANDARD_ERRORS = 2.0


def excess_kelvin(state: ZoneState) -> Floats:
    """The ranked inlets over their redlines. Load changes them only where that was learned."""
    inlet = state.inlet_celsius if state.physics.inlet else state.idle_inlet_celsius
    return (inlet - state.redline_celsius)[state.ranked]


def saved_watts(before: Fleet, after: Fleet, *, prices_headroom: bool = False) -> float:
    """With `prices_headroom` this is what placement ranks by, and no saving to show to anyone."""
    total = _priced_watts if prices_headroom else _drawn_watts
    return sum(float(_saved_watts(total, *pair)) for pair in changed_zones(before, after))


def gain(before: Fleet, after: Fleet, *, prices_headroom: bool = False) -> Gain:
    total = _priced_watts if prices_headroom else _drawn_watts
    errors = (_error_watts(total, *pair) for pair in changed_zones(before, after))
    watts = saved_watts(before, after, prices_headroom=prices_headroom)
    return Gain(watts, _STANDARD_ERRORS * math.hypot(*errors))


def inlet_error_kelvin(state: ZoneState) -> float:
    inlet = state.physics.inlet
    error = _held_out_error(inlet.manifest.contest) if inlet else None
    return _UNTRIED_INLET_ERROR_KELVIN if error is None else error


def cooling_uncertainty_kelvin(before: ZoneState, after: ZoneState) -> float:
    """How far the change of one given inlet may be off."""
    return _STANDARD_ERRORS * _heat_error_kelvin(before, after)


def changed_zones(before: Fleet, after: Fleet) -> Iterator[tuple[ZoneState, ZoneState]]:
    return (pair for pair in zip(before.zones, after.zones, strict=True) if pair[0] is not pair[1])


def _saved_watts(
    total: _Total, before: ZoneState, after: ZoneState, offsets: Floats | float = 0.0
) -> Floats:
    """`offsets` are added to the inlets, [draw, inlet]."""
    # An empty node that is powered off stops drawing its idle power.
    emptied = (after.workload_pods < 1).astype(float) - (before.workload_pods < 1)
    off_watts = before.policy.consolidate * float(emptied @ before.curves[:, 0])
    return total(before, offsets, 0.0) - total(after, offsets, off_watts)


def _drawn_watts(state: ZoneState, offsets: Floats | float, off_watts: float) -> Floats:
    servers, warmest = state.power_watts.sum() - off_watts, _warmest_celsius(state, offsets)
    return state.total_power.drawn_watts(servers, warmest, state.supply_celsius)


def _priced_watts(state: ZoneState, offsets: Floats | float, off_watts: float) -> Floats:
    servers, warmest = state.power_watts.sum() - off_watts, _warmest_celsius(state, offsets)
    return state.total_power.least_watts(servers, warmest)


def _warmest_celsius(state: ZoneState, offsets: Floats | float) -> Floats:
    return state.supply_celsius - smooth_peak(excess_kelvin(state) + offsets)


def _error_watts(total: _Total, before: ZoneState, after: ZoneState) -> float:
    """Three things may be wrong: which inlet is hottest, what heats it, and the power curves."""
    saved = _saved_watts(total, before, after)
    offsets = inlet_error_kelvin(before) * _normal_draws(int(before.ranked.sum()))
    of_inlets = np.sqrt(np.mean((_saved_watts(total, before, after, offsets) - saved) ** 2))
    warmer = total(before, _heat_error_kelvin(before, after), 0.0)
    of_heat = warmer - total(before, 0.0, 0.0)
    # A plan seeks out the nodes whose curves flatter them, so their errors do not cancel.
    of_curves = np.abs(_shift(before, after)) @ _power_error_watts(before)
    return math.hypot(of_inlets, of_heat, of_curves / _STANDARD_ERRORS)


def _heat_error_kelvin(before: ZoneState, after: ZoneState) -> float:
    """Each node's heat is taken to be off by so much that all at full load give the model's
    error on time that it was not trained on."""
    if before.physics.inlet is None:
        return 0.0
    shift = _shift(before, after)[before.physics.is_server]
    return inlet_error_kelvin(before) * math.sqrt(np.mean(shift**2))


def _shift(before: ZoneState, after: ZoneState) -> Floats:
    """The change of each node's power, as a share of what full load adds to it."""
    span_watts = np.maximum(before.span_watts, 1.0)
    return (after.power_watts - before.power_watts) / span_watts


def _power_error_watts(state: ZoneState) -> Floats:
    """How far each node's curve may be off at full load."""
    power = state.physics.power
    error = _held_out_error(power.manifest.contest) if power else None
    if error is None:
        return _UNTRIED_POWER_ERROR_SHARE * state.span_watts
    return np.full(len(state.curves), error)


def _held_out_error(contest: Contest) -> float | None:
    return next((each.error for each in contest.scores if each.method == contest.method), None)


@lru_cache(maxsize=16)
def _normal_draws(inlets: int) -> Floats:
    """Always the same, so that a plan can be replayed."""
    half = np.random.default_rng(0).normal(size=(_DRAWS // 2, inlets))
    return np.vstack([half, -half])
