"""The smooth maximum of a zone's inlets over their redlines, and how a pod would raise it.

Nodes are ranked on it because the plain maximum is flat for most of them. Limits use the plain one.
"""

from functools import cached_property

import numpy as np

from coldaisle_models.physics.total_power import SMOOTHING_KELVIN
from coldaisle_models.placement.prices.q_features import inlet_features
from coldaisle_models.state.zone import ZoneState
from coldaisle_models.support.arrays import Floats

_UNMODELLED_SMOOTHING_KELVIN = 4.0
"""Without a model a node heats only itself, so every inlet must weigh in to be ordered."""

_SMALL_STEP = 0.5
"""Over this share of its width, the smooth maximum is taken as straight."""

_LEAST_LOG_WEIGHT = -40.0
"""Keeps products clear of subnormal numbers, which are many times slower."""


class SmoothPeak:
    """All that is the same for every pod is worked out once."""

    def __init__(self, state: ZoneState) -> None:
        self._heat, physics = state.physics.heat, state.physics
        excess = state.inlet_celsius - state.redline_celsius
        self.excess_kelvin = float(excess[state.ranked].max())
        """The plain maximum."""
        self._width = SMOOTHING_KELVIN if physics.inlet else _UNMODELLED_SMOOTHING_KELVIN
        excess += _outlook(state, self.excess_kelvin - excess)
        log_weights = np.where(state.ranked, excess, -np.inf) / self._width
        log_weights = (log_weights - _log_sum_exp(log_weights)).astype(np.float32)
        self._kelvin_per_watt = self._heat.weighted(_exp(log_weights))
        self._log_weights = log_weights

    def rise_kelvin(self, watts: Floats) -> Floats:
        """For each node, if it alone drew that much more."""
        rise = watts * self._kelvin_per_watt
        large = self._heat.most * watts > _SMALL_STEP * self._width
        if not large.any():
            return rise
        log_weights, heat = self._terms
        steps = (watts / self._width).astype(np.float32)
        return np.where(large, self._width * _log_sum_exp(log_weights + heat * steps), rise)

    @cached_property
    def _terms(self) -> tuple[Floats, Floats]:
        """The weight and the heat of each node's strongest inlets, and of all others as one.

        The others warm too little for the maximum to bend, so their weighted mean stands for them.
        """
        log_weights = self._log_weights.take(self._heat.strongest_inlets)
        weights, heat = _exp(log_weights), self._heat.strongest
        others = np.maximum(1 - weights.sum(axis=0), 1e-7)
        their_heat = (self._kelvin_per_watt - (weights * heat).sum(axis=0)) / others
        their_heat = np.minimum(np.maximum(their_heat, 0), heat.min(axis=0))
        return np.vstack([log_weights, np.log(others)]), np.vstack([heat, their_heat])


def _outlook(state: ZoneState, below_peak_kelvin: Floats) -> Floats | float:
    """What the Q network adds to each inlet before nodes are ranked. Limits never see it."""
    physics = state.physics
    if physics.q_network is None or not physics.is_server.any():
        return 0.0
    busy_kelvin = state.inlet_celsius - state.idle_inlet_celsius
    load = state.utilization[physics.is_server].mean()
    features = inlet_features(below_peak_kelvin, busy_kelvin, physics.full_kelvin, load)
    return physics.q_network(features)


def _exp(logs: Floats) -> Floats:
    return np.exp(np.maximum(logs, _LEAST_LOG_WEIGHT))


def _log_sum_exp(logs: Floats) -> Floats:
    top = logs.max(axis=0)
    return top + np.log(_exp(logs - top).sum(axis=0))
