"""Experience simulated by a zone's learned models, many episodes at once."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from coldaisle_models.physics.total_power import SMOOTHING_KELVIN, TotalPower
from coldaisle_models.physics.zone import ZonePhysics, watts_at
from coldaisle_models.placement.judge import BALANCE
from coldaisle_models.placement.prices.q_features import inlet_features
from coldaisle_models.policy.cooling import Cooling, Plant
from coldaisle_models.policy.zone import ZonePolicy
from coldaisle_models.support.arrays import Floats, Indexes
from coldaisle_models.training.policy.episodes import STEPS, Episodes

Outlook = Callable[[Floats], Floats]
"""The Q network's part: from each inlet's features to kelvin."""

_POLICY = ZonePolicy(cooling=Cooling(plant=Plant.PAPER))
_BARRED_WATTS = 1e6
_MOST_NODES = 256

# The outcome is reckoned on inlets that differ from the model's by this much, unknown to the
# policy. Otherwise it would win by trusting the model further than a real hall bears out.
_OFFSET_ERROR_KELVIN = 0.1
_HEAT_ERROR_SHARE = 0.05


class Step(NamedTuple):
    """One placement in each episode. The first axis is the episode."""

    features: Floats
    """What the policy saw, [episode, inlet, feature]."""
    rise_kelvin: Floats
    """The model's inlets over the supply air, with the pod placed."""
    reward_kelvin: Floats
    """The redline minus the hottest inlet, were the supply air at 0 °C."""
    facility_watts: Floats


class World:
    """A large zone is played on the part around its hottest inlet. The rest follows that part's
    mean load, and the network reads one inlet at a time, so it serves a zone of any size."""

    def __init__(self, physics: ZonePhysics) -> None:
        curves = physics.power_curves({})
        idle_rise = physics.rise_kelvin(curves[None, :, 0])[0]
        nodes = _played_nodes(physics, idle_rise + physics.full_kelvin)
        inlets = nodes[~np.isnan(idle_rise[nodes])]
        self._curves = curves[nodes]
        self._total_power = TotalPower(physics.locations, _POLICY, usual_heat_watts=0.0)
        self._idle_rise = idle_rise[inlets].astype(np.float32)
        self._heat = np.ascontiguousarray(physics.heat.to_inlets(inlets)[nodes])
        self._full_kelvin = physics.full_kelvin[inlets]
        self._is_server = physics.is_server[nodes]
        self._smallness = np.nan_to_num(np.nanmean(physics.cpus) / physics.cpus)[nodes]
        self.servers = int(self._is_server.sum())
        self._parts = len(curves) / len(nodes)
        if self._parts > 1:
            span_watts = (self._curves[:, -1] - self._curves[:, 0]) * self._is_server
            rest_kelvin = self._full_kelvin - span_watts @ self._heat
            self._heat += rest_kelvin / max(span_watts.sum(), 1.0)

    def play(
        self, episodes: Episodes, outlook: Outlook | None, seed: int, epsilon: float = 0.0
    ) -> Iterator[Step]:
        """Place greedily if there is no `outlook`, and at random with chance `epsilon`."""
        random = np.random.default_rng(seed)
        _, count, lanes = episodes.size.shape
        offset_error, heat_error = random.normal(size=(2, count, len(self._idle_rise)))
        each = np.arange(count)[:, None]
        utilization = np.zeros((count, len(self._curves)))
        leaving = np.zeros((STEPS + 1, *utilization.shape), np.float32)
        for step, size in enumerate(episodes.size):
            utilization = np.maximum(utilization - leaving[step], 0.0)
            watts, busy_kelvin = self._settle(utilization)
            rise = self._idle_rise + busy_kelvin
            peak = rise.max(axis=1, keepdims=True)
            load = utilization.sum(axis=1, keepdims=True) / self.servers
            features = inlet_features(peak - rise, busy_kelvin, self._full_kelvin, load)

            after = utilization + size.mean(axis=1, keepdims=True) * self._smallness
            added = watts_at(self._curves, after) - watts
            cost = self._cost(watts, added, peak, rise + outlook(features) if outlook else rise)
            cost += BALANCE * utilization * cost.mean(axis=1, keepdims=True)
            explores = random.random(count) < epsilon
            cost[explores] = random.random(cost[explores].shape)
            cost += _BARRED_WATTS * after * (after > _POLICY.utilization_ceiling)
            cost[:, ~self._is_server] = np.inf

            nodes = np.argpartition(cost, lanes - 1, axis=1)[:, :lanes]
            share = size * self._smallness[nodes]
            utilization[each, nodes] += share
            leaving[np.minimum(episodes.leaves_at[step], STEPS), each, nodes] += share

            watts, busy_kelvin = self._settle(utilization)
            rise = self._idle_rise + busy_kelvin
            error = (
                _OFFSET_ERROR_KELVIN * offset_error + _HEAT_ERROR_SHARE * heat_error * busy_kelvin
            )
            reward = _POLICY.redline_celsius - (rise + error).max(axis=1)
            total = watts.sum(axis=1)
            facility_watts = self._parts * self._total_power.least_watts(total, reward)
            yield Step(features, rise, reward, facility_watts)

    def _settle(self, utilization: Floats) -> tuple[Floats, Floats]:
        """Each node's power, and what the load adds to each inlet."""
        watts = watts_at(self._curves, utilization)
        return watts, (watts - self._curves[:, 0]).astype(np.float32) @ self._heat

    def _cost(self, watts: Floats, added: Floats, peak: Floats, ranked_by: Floats) -> Floats:
        """As `judge` prices a small pod."""
        weights = softmax(ranked_by / SMOOTHING_KELVIN, axis=1)
        # Subnormal numbers would make the product many times slower.
        peak_rise = added * (np.maximum(weights, 1e-15) @ self._heat.T)
        total, supply = watts.sum(axis=1, keepdims=True), _POLICY.redline_celsius - peak
        before = self._total_power.least_watts(total, supply.astype(float))
        return self._total_power.least_watts(total + added, supply - peak_rise) - before


def _played_nodes(physics: ZonePhysics, full_rise: Floats) -> Indexes:
    """The node with the hottest inlet at full load, and the servers that heat that inlet most."""
    if len(full_rise) <= _MOST_NODES:
        return np.arange(len(full_rise))
    hottest = np.nanargmax(full_rise)
    servers = np.flatnonzero(physics.is_server)
    heat = physics.heat.to_inlets(np.array([hottest]))[servers, 0]
    return np.union1d(servers[np.argsort(-heat)[: _MOST_NODES - 1]], hottest)
