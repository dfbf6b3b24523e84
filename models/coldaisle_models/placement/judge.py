"""What a pod would cost on each node of a zone, and which limits it would break there."""

from dataclasses import dataclass
from enum import IntFlag

import numpy as np

from coldaisle_models.arrays import Flags, Floats, Indexes
from coldaisle_models.placement.demand import Demand
from coldaisle_models.placement.peak import SmoothPeak
from coldaisle_models.placement.state import ZoneState, rack_cap_watts, rack_watts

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


@dataclass(frozen=True)
class Judgement:
    """One value per node."""

    cost_watts: Floats
    """Added server power, plus added cooling power at the warmest safe supply temperature."""
    broken: Indexes
    """The bits of each `Limit` that the pod would break."""
    harm: Floats
    """How badly it would break the firmest of them. Comparable only where that is the same."""


def judge(state: ZoneState, demand: Demand) -> Judgement:
    """Replicas share the result until their zone changes, so it must be left as it is."""
    return state.remember(_judge, demand)


def prepare(state: ZoneState) -> None:
    """Work out ahead of time what does not depend on the pod."""
    state.remember(SmoothPeak)
    state.remember(_redlines)


def _judge(state: ZoneState, demand: Demand) -> Judgement:
    response, policy = state.response, state.policy
    watts = state.added_watts(demand)
    peak = state.remember(SmoothPeak)
    peak_rise = peak.rise_kelvin(watts)
    barred, room_kelvin = state.remember(_redlines)
    too_hot = barred | response.heat.exceeds(watts, room_kelvin)
    broken = Limit.REDLINE.value * too_hot
    # Its own hot inlet makes a node a bad place even if it heats nothing.
    harm = peak_rise + np.maximum(state.inlet_celsius - state.redline_celsius, 0.0) + state.held

    if policy.rack_power_caps_watts:
        drawn_watts = rack_watts(response, state.power_watts) + watts
        share_of_cap = drawn_watts / rack_cap_watts(response, policy)
        over_cap = state.capped | (share_of_cap > 1)
        broken += Limit.RACK_CAP.value * over_cap
        harm = np.where(over_cap, share_of_cap, harm)

    load = state.load_with(demand)
    over_ceiling = state.full | (load > policy.utilization_ceiling + 1e-9)
    if demand.requested_gpus:
        over_ceiling |= demand.requested_gpus > state.free_gpus + 1e-9

    return Judgement(
        cost_watts=_cost_watts(state, watts, peak.excess_kelvin, peak_rise),
        broken=broken + Limit.CEILING.value * over_ceiling,
        harm=np.where(over_ceiling, load, harm),
    )


def _cost_watts(state: ZoneState, watts: Floats, peak_excess: float, peak_rise: Floats) -> Floats:
    policy = state.policy
    balance = BALANCE * np.maximum(state.requested, state.utilization)
    if policy.consolidate:
        # An empty node could be powered off, so its first pod also pays for its idle power.
        watts = watts + (state.workload_pods < 1) * state.curves[:, 0]
        balance = -balance
    zone_watts, warmest = state.power_watts.sum(), state.supply_celsius - peak_excess
    cooling_watts = policy.cooling_watts(zone_watts + watts, warmest - peak_rise)
    cost = watts + cooling_watts - policy.cooling_watts(zone_watts, warmest)
    # The floor lets balance decide among nodes whose learned curves are flat.
    return cost + balance * max(_median(cost), 1e-3)


def _median(values: Floats) -> float:
    """NumPy's own takes several times as long."""
    upper = len(values) // 2
    parted = np.partition(values, upper)
    return float(parted[: len(values) - upper].max() + parted[upper]) / 2


def _redlines(state: ZoneState) -> tuple[Flags, Floats]:
    """The nodes that are too hot for any pod, and how far each other inlet may yet rise."""
    room_kelvin = state.redline_celsius - state.inlet_celsius
    hot = state.over_redline
    barred = hot | state.held
    if hot.any():
        barred |= state.response.heat.most_to(hot) * state.span_watts >= MATERIAL_KELVIN
    return barred, np.where(state.guarded & ~hot, room_kelvin, np.inf)
