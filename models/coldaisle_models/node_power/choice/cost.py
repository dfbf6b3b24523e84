"""What it costs to have a node on, by the zone's total power."""

import numpy as np

from coldaisle_models.physics.zone import watts_at
from coldaisle_models.state.zone import ZoneState
from coldaisle_models.support.arrays import Flags, Floats

_SMOOTHING_KELVIN = 0.5
"""Wider than placement's, since the choice must last while the inlets change places."""
_UNMODELLED_SMOOTHING_KELVIN = 4.0


def packed_watts(state: ZoneState) -> Floats:
    """What each node draws once it is full of pods that are as busy as the zone's."""
    requested = state.requested.sum()
    busy_share = min(state.utilization.sum() / requested, 1.0) if requested else 1.0
    load = np.full(len(state.curves), busy_share * state.policy.utilization_ceiling)
    return watts_at(state.curves, load)


def watts_per_core(state: ZoneState, packed: Floats) -> Floats:
    """The total power that each node adds by drawing `packed` instead of standby.

    That includes its heat at the other inlets, and its own inlet, which counts only while it is on.
    """
    physics, watts = state.physics, packed - state.standby_watts
    width = _SMOOTHING_KELVIN if physics.inlet else _UNMODELLED_SMOOTHING_KELVIN
    excess = state.inlet_celsius - state.redline_celsius
    peak = float(excess[state.ranked].max())
    weights = np.exp(np.minimum((excess - peak) / width, 30.0))
    weights /= weights[state.ranked].sum()
    counted = weights * state.ranked
    own = np.where(state.ranked, -np.log1p(-np.minimum(counted, 0.9)), np.log1p(weights))
    rise = width * own + watts * physics.heat.weighted(counted.astype(np.float32))

    servers, warmest = float(state.power_watts.sum()), state.supply_celsius - peak
    after = state.total_power.least_watts(servers + watts, warmest - rise)
    return (after - state.total_power.least_watts(servers, warmest)) * physics.per_core


def saved_watts(state: ZoneState, off: Flags) -> float:
    """The facility power that those nodes save by being off, with the supply air as it is."""
    idle_watts = float((state.curves[:, 0] - state.standby_watts) @ off)
    return idle_watts * (1 + state.total_power.cooling_per_watt(state.supply_celsius))


def payback_seconds(state: ZoneState, members: Flags, boot_seconds: float) -> float:
    """How long such a node must be out of service to repay a boot at its CPUs' full power."""
    idle, full = state.curves[members, 0].sum(), state.curves[members, -1].sum()
    saved = idle - state.standby_watts[members].sum()
    return float(boot_seconds * (1 + (full - idle) / max(saved, 1e-9)))
