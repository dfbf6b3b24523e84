"""The last half hour of a zone's air. It is not stored: a restart begins a new one."""

import math
from dataclasses import dataclass, replace

import numpy as np

from coldaisle_models.arrays import Floats
from coldaisle_models.placement.state import ZoneState
from coldaisle_models.topology import Location

TRAIL_SECONDS = 1800.0
LEAST_INLETS = 3


@dataclass(frozen=True, slots=True)
class Sample:
    at: float
    inlet_celsius: Floats
    """As read. NaN without a fresh reading."""
    can_show_a_failure: bool
    """Enough inlets report to tell what most of them do."""
    felt_watts: Floats
    """Each node's power, delayed as the air delays its heat."""
    drift_kelvin: float
    """How far the inlets have moved together since the trail began, apart from load."""
    set_point_celsius: float
    """What a controller that obeys was aiming for. NaN if that is unknown."""
    expected_celsius: float
    """The supply air that it would have reached."""
    raised_kelvin: float
    """The sum of that set point's rises since the trail began."""
    arrived_kelvin: float
    """How much of that sum would have reached the air."""


@dataclass(frozen=True)
class Trail:
    locations: tuple[Location, ...]
    samples: tuple[Sample, ...]

    @classmethod
    def begin(
        cls, state: ZoneState, set_point_celsius: float, expected_celsius: float, now: float
    ) -> "Trail":
        first = Sample(
            at=now,
            inlet_celsius=state.inlet_reading_celsius,
            can_show_a_failure=_has_enough_inlets(state),
            felt_watts=state.felt_watts,
            drift_kelvin=0.0,
            set_point_celsius=set_point_celsius,
            expected_celsius=expected_celsius,
            raised_kelvin=_rise(expected_celsius, set_point_celsius),
            arrived_kelvin=0.0,
        )
        return cls(state.response.locations, (first,))

    @property
    def latest(self) -> Sample:
        return self.samples[-1]

    def can_continue(self, state: ZoneState, now: float) -> bool:
        is_recent = 0 <= now - self.latest.at < TRAIL_SECONDS
        return is_recent and self.locations == state.response.locations

    def foreseen(self, state: ZoneState) -> ZoneState:
        """The state with the heat that is still to come, or to go, from changes in pods' use."""
        kelvin = state.response.heat.warming_kelvin(state.felt_watts - self.latest.felt_watts)
        # A silent inlet is modelled from today's load already, so it has nothing to shed.
        kelvin = np.where(np.isnan(state.inlet_reading_celsius), np.maximum(kelvin, 0.0), kelvin)
        return replace(state, inlet_celsius=state.inlet_celsius + kelvin)

    def extended(self, state: ZoneState, set_point_celsius: float, now: float) -> "Trail":
        """`set_point_celsius` has held since the latest sample."""
        last, response = self.latest, state.response
        air_left = math.exp((last.at - now) / response.lag_seconds)
        cooling_left = math.exp((last.at - now) / state.policy.advice.cooling_lag_seconds)
        # The state's own felt watts delay pods that come and go, but not a change in their use.
        felt = state.running_watts + air_left * (last.felt_watts - state.running_watts)
        moved = state.inlet_reading_celsius - last.inlet_celsius
        moved = (moved - response.heat.warming_kelvin(felt - last.felt_watts))[~np.isnan(moved)]
        expected = set_point_celsius + cooling_left * (last.expected_celsius - set_point_celsius)
        raised = last.raised_kelvin + _rise(last.set_point_celsius, set_point_celsius)
        sample = Sample(
            at=now,
            inlet_celsius=state.inlet_reading_celsius,
            can_show_a_failure=_has_enough_inlets(state),
            felt_watts=felt,
            drift_kelvin=last.drift_kelvin + (float(moved.mean()) if len(moved) else 0.0),
            set_point_celsius=set_point_celsius,
            expected_celsius=set_point_celsius if math.isnan(expected) else expected,
            raised_kelvin=raised,
            arrived_kelvin=raised + cooling_left * (last.arrived_kelvin - raised),
        )
        kept = (each for each in self.samples if now - each.at < TRAIL_SECONDS)
        return Trail(self.locations, (*kept, sample))


def _has_enough_inlets(state: ZoneState) -> bool:
    return bool(np.isfinite(state.inlet_reading_celsius).sum() >= LEAST_INLETS)


def _rise(before_celsius: float, after_celsius: float) -> float:
    """Zero for a fall, and if either is unknown."""
    return after_celsius - before_celsius if after_celsius > before_celsius else 0.0
