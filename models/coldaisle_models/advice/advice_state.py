"""Where a zone's advice stands between two steps."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from coldaisle_models.advice.air import Air
from coldaisle_models.advice.baseline import Baseline
from coldaisle_models.advice.reasons import Reason
from coldaisle_models.advice.records import Advice, Memory
from coldaisle_models.state.zone import ZoneState
from coldaisle_models.support.arrays import Floats
from coldaisle_models.support.schema import moment

SETTLING_LAGS = 3


@dataclass(frozen=True)
class Smoothed:
    """A moving average of the readings."""

    at: float
    celsius: Floats
    """Each inlet and then the supply air, less the mean change of the set points, [node + 1]."""
    power_watts: Floats
    """The load at which that holds, [node]."""


@dataclass(frozen=True)
class UnitsState:
    """What is followed from step to step in a zone with several cooling units."""

    at: float
    felt_kelvin: Mapping[str, float]
    """How far each controlled unit was moved, delayed as the cooling delays it."""
    ready_at: float
    """When all of them were last Ready."""
    stepped_at: float
    """When their set points were last weighed, or had to be lowered."""
    lasting_celsius: Floats | None = None
    """The warmest air that each inlet has allowed all along of late, [limit, node]."""
    lasting_at: float = 0.0
    smoothed: Smoothed | None = None


@dataclass(frozen=True)
class AdviceState:
    """Only `advice` and `memory` need to survive a restart."""

    advice: Advice | None = None
    memory: Memory = field(default_factory=Memory)
    reason: Reason | None = None
    """Why there is no advice, or why it is no warmer. None before the first step."""
    air: Air | None = None
    baseline: Baseline | None = None
    safe_celsius: tuple[tuple[float, float], ...] = ()
    """The times and values of the safe supply temperature during the last settling time."""
    cool_since: float | None = None
    """Since when an open incident has looked over."""
    assumed_celsius: float | None = None
    """The fixed set point, while nothing but a supply reading stands for it."""
    units: UnitsState | None = None

    def remembering(self, **facts: object) -> "AdviceState":
        return replace(self, memory=self.memory.model_copy(update=facts))

    @property
    def in_incident(self) -> bool | None:
        """None while too few inlets report to tell."""
        if self.memory.open_incident:
            return True
        return False if self.air and self.air.can_show_a_failure else None

    def withdrawn(self, reason: Reason) -> "AdviceState":
        return replace(self, advice=None, reason=reason)

    def without_move(self, before: "AdviceState") -> "AdviceState":
        """With the earlier advice, and no wait for air to settle that was never moved."""
        memory, units = before.memory, self.units
        if units and before.units:
            units = replace(units, stepped_at=before.units.stepped_at)
        unmoved = self.remembering(raised_at=memory.raised_at, eased_at=memory.eased_at)
        return replace(unmoved, advice=before.advice, units=units)

    def following(self, before: "AdviceState", now: float) -> "AdviceState":
        """With the earlier advice remembered, if this step ended it."""
        if self.advice or not before.advice:
            return self
        ended_at = min(before.advice.expires_at, moment(now))
        ended = before.advice.model_copy(update={"expires_at": ended_at})
        return self.remembering(withdrawn_advice=ended)

    def in_force(self, now: float) -> Advice | None:
        return self.advice if self.advice and self.advice.is_valid(now) else None


def settling_seconds(state: ZoneState) -> float:
    """How long the inlets take to show nearly all of a change in load or in the set point."""
    return SETTLING_LAGS * max(state.physics.lag_seconds, state.policy.advice.cooling_lag_seconds)


def fixed_celsius(state: ZoneState, memory: Memory) -> float | None:
    """The set point that the zone runs at without advice."""
    return state.policy.fixed_supply_celsius or memory.first_supply_celsius
