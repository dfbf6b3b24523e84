"""What a pod would cost on each node of a zone, and which limits it would break there.

No pod counts for more than its node's full load. An inlet that is already too hot bars its own node
and those that can warm it by `MATERIAL_KELVIN`. A lone inlet that would be too hot even in an idle
zone does not steer the ranking, since placement cannot save it.
"""

from enum import IntFlag
from typing import NamedTuple

import numpy as np

from coldaisle_models.placement.prices.peak import SmoothPeak
from coldaisle_models.state.demand import Demand
from coldaisle_models.state.zone import ZoneState, rack_cap_watts, rack_watts
from coldaisle_models.support.arrays import Flags, Floats, Indexes

MATERIAL_KELVIN = 0.05
"""A node heats an inlet materially if its full load adds this much."""

BALANCE = 0.005
"""What a full node costs over an empty one, as a share. It only settles near ties."""


class Limit(IntFlag):
    """In rising order of how firmly each is held when no node keeps them all."""

    REDLINE = 1
    RACK_CAP = 2
    CEILING = 4
    """On CPU. A node with too few free GPUs counts as over it too."""


_REDLINE, _RACK_CAP, _CEILING = map(int, Limit)


class Judgement(NamedTuple):
    """One value per node."""

    cost_watts: Floats
    """Added server and cooling power, with the price of the headroom that the pod uses up."""
    broken: Indexes
    """The bits of each `Limit` that the pod would break."""
    added_watts: Floats
    peak_rise_kelvin: Floats


def judge(state: ZoneState, demand: Demand) -> Judgement:
    """Replicas share the result until their zone changes, so it must be left as it is."""
    return state.remember(_judge, demand)


def facility_watts(state: ZoneState, demand: Demand) -> Floats:
    """The server and cooling power that the pod adds on each node, without any price."""
    judgement, total, supply = judge(state, demand), state.total_power, state.supply_celsius
    servers = state.remember(_baseline).server_watts
    warmest = supply - state.remember(SmoothPeak).excess_kelvin
    added = _with_idle_watts(state, judgement.added_watts)
    after = total.drawn_watts(servers + added, warmest - judgement.peak_rise_kelvin, supply)
    return after - total.drawn_watts(servers, warmest, supply)


def prepare(state: ZoneState) -> None:
    """Work out ahead of time what does not depend on the pod."""
    state.remember(_baseline)
    state.remember(_redlines)


def harms(state: ZoneState, demand: Demand) -> Floats:
    """How badly the pod would break each limit, the firmest first, [limit, node].

    They are the load, the share of the rack's cap and the kelvin, or 0 where it keeps that limit.
    """
    judgement = judge(state, demand)
    # Its own hot inlet makes a node a bad place even if it heats nothing.
    over_kelvin = np.maximum(state.inlet_celsius - state.redline_celsius, 0.0) + state.held
    by_limit = {
        _CEILING: state.load_with(demand),
        _RACK_CAP: _share_of_cap(state, judgement.added_watts),
        _REDLINE: judgement.peak_rise_kelvin + over_kelvin,
    }
    return np.array([np.where(judgement.broken & bit, each, 0) for bit, each in by_limit.items()])


def _judge(state: ZoneState, demand: Demand) -> Judgement:
    policy, watts = state.policy, state.added_watts(demand)
    peak = state.remember(SmoothPeak)
    peak_rise = peak.rise_kelvin(watts)

    over_ceiling = state.full | (state.load_with(demand) > policy.utilization_ceiling + 1e-9)
    if demand.requested_gpus:
        over_ceiling |= demand.requested_gpus > state.free_gpus + 1e-9
    broken = _CEILING * over_ceiling
    if policy.rack_power_caps_watts:
        broken += _RACK_CAP * (state.capped | (_share_of_cap(state, watts) > 1))
    redlines = state.remember(_redlines)
    too_hot = redlines.barred
    if watts.max() > redlines.harmless_watts:
        too_hot = too_hot | state.physics.heat.exceeds(watts, redlines.room_kelvin)
    broken += _REDLINE * too_hot

    cost_watts = _cost_watts(state, watts, peak.excess_kelvin, peak_rise)
    return Judgement(cost_watts, broken, watts, peak_rise)


def _share_of_cap(state: ZoneState, added_watts: Floats) -> Floats:
    drawn_watts = rack_watts(state.physics, state.power_watts) + added_watts
    return drawn_watts / rack_cap_watts(state.physics, state.policy)


def _cost_watts(state: ZoneState, watts: Floats, peak_excess: float, peak_rise: Floats) -> Floats:
    baseline, watts = state.remember(_baseline), _with_idle_watts(state, watts)
    warmest = state.supply_celsius - peak_excess - peak_rise
    cost = state.total_power.least_watts(baseline.server_watts + watts, warmest)
    cost -= baseline.total_watts
    # The floor lets balance decide among nodes whose learned curves are flat.
    return cost + baseline.balance * max(_median(cost), 1e-3)


def _with_idle_watts(state: ZoneState, watts: Floats) -> Floats:
    """With consolidation an empty node could be off, so its first pod pays for its idle power."""
    if not state.policy.consolidate:
        return watts
    return watts + (state.workload_pods < 1) * state.curves[:, 0]


def _median(values: Floats) -> float:
    """NumPy's own takes several times as long."""
    upper = len(values) // 2
    parted = np.partition(values, upper)
    return float(parted[: len(values) - upper].max() + parted[upper]) / 2


class _Baseline(NamedTuple):
    """The zone without the pod."""

    server_watts: float
    total_watts: float
    balance: Floats
    """What each node costs for being as full as it is, as a share of a pod's usual cost."""


def _baseline(state: ZoneState) -> _Baseline:
    policy, server_watts = state.policy, float(state.power_watts.sum())
    warmest = state.supply_celsius - state.remember(SmoothPeak).excess_kelvin
    balance = -BALANCE if policy.consolidate else BALANCE
    fullness = np.maximum(state.requested, state.utilization)
    return _Baseline(
        server_watts, state.total_power.least_watts(server_watts, warmest), balance * fullness
    )


class _Redlines(NamedTuple):
    barred: Flags
    """The nodes that are too hot for any pod."""
    room_kelvin: Floats
    """How far each inlet may yet rise."""
    harmless_watts: float
    """So much more on any one node puts no inlet over."""


def _redlines(state: ZoneState) -> _Redlines:
    heat, hot = state.physics.heat, state.over_redline
    barred = hot | state.held
    if hot.any():
        barred |= heat.most_to(hot) * state.span_watts >= MATERIAL_KELVIN
    room = np.where(state.guarded & ~hot, state.redline_celsius - state.inlet_celsius, np.inf)
    return _Redlines(barred, room, float(room.min()) / max(float(heat.most.max()), 1e-12))
