"""By how much a pod would break each limit that `judge` says it breaks on one node."""

import numpy as np

from coldaisle_models.explanation.records import (
    CeilingBreach,
    InletCause,
    RackCapBreach,
    RedlineBreach,
)
from coldaisle_models.placement.judge import MATERIAL_KELVIN
from coldaisle_models.state.demand import Demand
from coldaisle_models.state.zone import ZoneState, rack_watts
from coldaisle_models.support.arrays import Floats


def redline_breach(state: ZoneState, node: int, added_kelvin: Floats) -> RedlineBreach:
    """`added_kelvin` is what the pod adds to each inlet."""
    excess = state.inlet_celsius - state.redline_celsius
    cause, inlet = _inlet_at_fault(state, node, excess, added_kelvin)
    return RedlineBreach(
        cause=cause,
        inlet=state.physics.locations[inlet].node,
        redline_celsius=state.redline_celsius[inlet],
        over_kelvin=excess[inlet] + added_kelvin[inlet],
        added_kelvin=added_kelvin[inlet],
    )


def _inlet_at_fault(
    state: ZoneState, node: int, excess: Floats, added_kelvin: Floats
) -> tuple[InletCause, int]:
    hot = state.over_redline
    if state.held[node]:
        return "SensorSilent", node
    if hot[node]:
        return "OwnInletHot", node
    after = excess + added_kelvin
    full_kelvin = state.physics.heat.from_node(node) * state.span_watts[node]
    heated = hot & (full_kelvin >= MATERIAL_KELVIN)
    if heated.any():
        return "HeatsHotInlet", int(np.where(heated, after, -np.inf).argmax())
    return "PushesOver", int(np.where(state.guarded & ~hot, after, -np.inf).argmax())


def rack_cap_breach(state: ZoneState, node: int, added_watts: float) -> RackCapBreach:
    rack = state.physics.locations[node].rack or ""
    cap_watts = state.policy.rack_power_caps_watts[rack]
    over_watts = rack_watts(state.physics, state.power_watts)[node] + added_watts - cap_watts
    return RackCapBreach(rack=rack, cap_watts=cap_watts, over_watts=over_watts)


def ceiling_breach(state: ZoneState, node: int, demand: Demand) -> CeilingBreach:
    missing_gpus = demand.requested_gpus - state.free_gpus[node]
    return CeilingBreach(
        ceiling=state.policy.utilization_ceiling,
        utilization=state.load_with(demand)[node],
        missing_gpus=missing_gpus if demand.requested_gpus and missing_gpus > 0 else None,
    )
