"""A limit that was crossed stays so until it has been left well behind."""

from dataclasses import replace

from coldaisle_models.physics.zone import ZonePhysics
from coldaisle_models.policy.zone import ZonePolicy
from coldaisle_models.state.zone import ZoneState, rack_cap_watts, rack_watts
from coldaisle_models.support.arrays import Flags, Floats

_RELEASE_KELVIN = 0.5
_RELEASE_UTILIZATION = 0.05
_RELEASE_SHARE_OF_CAP = 0.03


def is_hot(inlet_celsius: Floats, redline_celsius: Floats, was: Flags) -> Flags:
    return inlet_celsius > redline_celsius - was * _RELEASE_KELVIN


def is_full(policy: ZonePolicy, utilization: Floats, was: Flags) -> Flags:
    return utilization > policy.utilization_ceiling - was * _RELEASE_UTILIZATION + 1e-9


def is_capped(physics: ZonePhysics, policy: ZonePolicy, power_watts: Floats, was: Flags) -> Flags:
    cap_watts = rack_cap_watts(physics, policy) * (1 - was * _RELEASE_SHARE_OF_CAP)
    return rack_watts(physics, power_watts) > cap_watts


def released(state: ZoneState) -> ZoneState:
    """With the limits as the next estimate will find them, after load has left."""
    return replace(
        state,
        hot=state.guarded & is_hot(state.inlet_celsius, state.redline_celsius, state.hot),
        full=is_full(state.policy, state.utilization, state.full),
        capped=is_capped(state.physics, state.policy, state.power_watts, state.capped),
    )
