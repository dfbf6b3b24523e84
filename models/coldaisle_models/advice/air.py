"""A zone's air, followed from step to step. It is not stored: a restart begins anew."""

import math
from dataclasses import dataclass, replace

import numpy as np

from coldaisle_models.hall.topology import Location
from coldaisle_models.state.zone import ZoneState
from coldaisle_models.support.arrays import Flags, Floats

LEAST_INLETS = 3

_LONGEST_STEP_SECONDS = 1800.0
_UNMODELLED_FULL_LOAD_KELVIN = 10.0
"""The most that full load is taken to add to a typical inlet, where that has not been learned."""


@dataclass(frozen=True, slots=True)
class Air:
    """Arrays follow `locations`."""

    at: float
    locations: tuple[Location, ...]
    inlet_celsius: Floats
    """As read. NaN without a fresh reading."""
    is_down: Flags
    """The node is not running, as when it is switched off."""
    felt_watts: Floats
    """Each node's power, delayed as the air delays its heat."""
    load_kelvin: Floats
    """What changes in load have added to each inlet since the first step."""
    boot_kelvin: Floats
    """The most that nodes which boot, or did so lately, add to each inlet."""
    drift_kelvin: float
    """How far the inlets have moved together since the first step, apart from load."""
    expected_celsius: float
    """The set point, delayed as the cooling delays it. NaN if the set point is unknown."""

    @classmethod
    def begin(cls, state: ZoneState, is_down: Flags, expected_celsius: float, now: float) -> "Air":
        return cls(
            at=now,
            locations=state.physics.locations,
            inlet_celsius=state.inlet_reading_celsius,
            is_down=is_down,
            felt_watts=state.felt_watts * ~is_down,
            load_kelvin=np.zeros(len(is_down)),
            boot_kelvin=_most_from_boots_kelvin(state),
            drift_kelvin=0.0,
            expected_celsius=expected_celsius,
        )

    @property
    def can_show_a_failure(self) -> bool:
        """Enough inlets report to tell what most of them do."""
        return bool(np.isfinite(self.inlet_celsius).sum() >= LEAST_INLETS)

    @property
    def is_silent(self) -> Flags:
        """The node should have a reading, and has none."""
        return np.isnan(self.inlet_celsius) & ~self.is_down

    def can_continue(self, state: ZoneState, now: float) -> bool:
        is_recent = 0 <= now - self.at < _LONGEST_STEP_SECONDS
        return is_recent and self.locations == state.physics.locations

    def foreseen(self, state: ZoneState) -> ZoneState:
        """The state with the heat that is still to come, or to go, from changes in pods' use.

        That includes the heat of the nodes that are down, which may be back at any time.
        """
        kelvin = state.physics.heat.warming_kelvin(state.felt_watts - self.felt_watts)
        # A silent inlet is modelled from today's load already, so it has nothing to shed.
        kelvin = np.where(np.isnan(state.inlet_reading_celsius), np.maximum(kelvin, 0.0), kelvin)
        return replace(state, inlet_celsius=state.inlet_celsius + kelvin)

    def after(
        self, state: ZoneState, is_down: Flags, set_point_celsius: float, now: float
    ) -> "Air":
        """The next step. `set_point_celsius` has held since this one."""
        physics, running_watts = state.physics, state.running_watts * ~is_down
        air_left = math.exp((self.at - now) / physics.lag_seconds)
        cooling_left = math.exp((self.at - now) / state.policy.advice.cooling_lag_seconds)
        # The state's own felt watts delay pods that come and go, but not a change in their use.
        felt_watts = running_watts + air_left * (self.felt_watts - running_watts)
        more_watts = felt_watts - self.felt_watts
        warming = physics.heat.warming_kelvin(more_watts)
        moved = state.inlet_reading_celsius - self.inlet_celsius - warming
        moved = moved[~np.isnan(moved)]
        expected = set_point_celsius + cooling_left * (self.expected_celsius - set_point_celsius)
        from_load = warming if physics.inlet else _unmodelled_kelvin(state, more_watts)
        from_boots = _most_from_boots_kelvin(state)
        return Air(
            at=now,
            locations=physics.locations,
            inlet_celsius=state.inlet_reading_celsius,
            is_down=is_down,
            felt_watts=felt_watts,
            load_kelvin=self.load_kelvin + from_load,
            boot_kelvin=from_boots + air_left * (self.boot_kelvin - from_boots),
            drift_kelvin=self.drift_kelvin + (float(moved.mean()) if len(moved) else 0.0),
            expected_celsius=set_point_celsius if math.isnan(expected) else expected,
        )


def most_from_load_kelvin(state: ZoneState) -> Floats:
    """What today's load adds to each inlet, and so the most that a change in it can have added."""
    return _warming_kelvin(state, np.maximum(state.running_watts - state.curves[:, 0], 0.0))


def _most_from_boots_kelvin(state: ZoneState) -> Floats:
    return _warming_kelvin(state, state.curves[:, -1] * state.booting)


def _warming_kelvin(state: ZoneState, watts: Floats) -> Floats:
    if state.physics.inlet:
        return state.physics.heat.warming_kelvin(watts)
    return _unmodelled_kelvin(state, watts)


def _unmodelled_kelvin(state: ZoneState, more_watts: Floats) -> Floats:
    """A generous guess at what that adds to each inlet: half from its zone, half from its rack."""
    rack, span_watts = state.physics.rack, np.maximum(state.span_watts, 1.0)
    of_rack = np.bincount(rack, more_watts) / np.bincount(rack, span_watts)
    return _UNMODELLED_FULL_LOAD_KELVIN * (more_watts.sum() / span_watts.sum() + of_rack[rack]) / 2
