"""A cooling unit as the decisions see it, whatever protocol it speaks."""

import math
from dataclasses import dataclass
from enum import StrEnum

from pydantic import AwareDatetime

from coldaisle_models.advice.set_point.limits import NOTICE_SECONDS
from coldaisle_models.support.schema import Schema

SAME_KELVIN = 0.03
"""Set points that are closer than this differ only by how they were encoded."""

_ECHO_SECONDS = 120.0
"""A gateway may read back a write from its cache for this long, although the unit refused it."""
_PLAUSIBLE_SUPPLY_CELSIUS = (7.0, 35.0)
_PLAUSIBLE_RETURN_CELSIUS = (12.0, 42.0)


class UnitState(StrEnum):
    OBSERVING = "Observing"
    CONTROLLING = "Controlling"
    RESTORING = "Restoring"
    UNREACHABLE = "Unreachable"
    IMPLAUSIBLE = "Implausible"
    WRITE_FAILED = "WriteFailed"
    OVERRIDDEN = "Overridden"

    @property
    def is_well(self) -> bool:
        return self in (UnitState.OBSERVING, UnitState.CONTROLLING)


class UnitMemory(Schema):
    """What the operator must not forget about a unit. Each step is stored before it is taken."""

    first_celsius: float | None = None
    """The set point that was found on entering Control, and that is restored."""
    held_celsius: float | None = None
    """The set point that was last read in Control."""
    written_celsius: float | None = None
    """The last write that read back."""
    pending_celsius: float | None = None
    """A write that may have been sent, and has not been read back."""
    lowered_from_celsius: float | None = None
    """The set point before the last write, if that lowered it."""
    owes_restore: bool = False
    """Coldaisle may have written to the unit, and has not undone that yet."""
    failed_writes: int = 0
    """The writes in a row that were refused, or did not read back as written."""
    overridden_at: AwareDatetime | None = None
    """When someone else's set point was noticed."""
    was_interrupted: bool = False
    """The last read failed, so the unit may be restarting."""
    raised_at: AwareDatetime | None = None
    """When the set point was last raised."""
    fed_at: AwareDatetime | None = None
    """When the watchdog was last fed."""
    writes: tuple[AwareDatetime, ...] = ()
    """When the set point was written in the last day."""

    def but(self, **facts: object) -> "UnitMemory":
        return self.model_copy(update=facts)


@dataclass(frozen=True, slots=True)
class Degrees:
    """The temperatures that a unit can be set to."""

    step: float = 0.1
    """In the unit's own degrees."""
    is_fahrenheit: bool = False

    @property
    def step_kelvin(self) -> float:
        return self.step / 1.8 if self.is_fahrenheit else self.step

    def to_celsius(self, degrees: float) -> float:
        return round((degrees - 32) / 1.8 if self.is_fahrenheit else degrees, 4)

    def from_celsius(self, celsius: float) -> float:
        return round(celsius * 1.8 + 32 if self.is_fahrenheit else celsius, 3)

    def at_most(self, celsius: float) -> float:
        return self.to_celsius(math.floor(self._steps(celsius)) * self.step)

    def at_least(self, celsius: float) -> float:
        return self.to_celsius(math.ceil(self._steps(celsius)) * self.step)

    def _steps(self, celsius: float) -> float:
        return round(self.from_celsius(celsius) / self.step, 3)


@dataclass(frozen=True, slots=True)
class Unit:
    name: str
    wants_control: bool
    memory: UnitMemory
    set_point_celsius: float | None
    """As just read. None if that failed."""
    is_outranked: bool = False
    """A command of a higher priority holds the set point, or Coldaisle's hides someone's."""
    regulates_return: bool = False
    degrees: Degrees = Degrees()
    watchdog_seconds: float | None = None
    fallback_celsius: float | None = None
    """Where the watchdog puts the set point, if not where it was found."""

    @property
    def plausible_celsius(self) -> tuple[float, float]:
        return _PLAUSIBLE_RETURN_CELSIUS if self.regulates_return else _PLAUSIBLE_SUPPLY_CELSIUS

    @property
    def is_plausible(self) -> bool:
        low, high = self.plausible_celsius
        return self.set_point_celsius is not None and low <= self.set_point_celsius <= high

    @property
    def state(self) -> UnitState:
        if self.set_point_celsius is None:
            return UnitState.UNREACHABLE
        if not self.is_plausible:
            return UnitState.IMPLAUSIBLE
        if not self.wants_control:
            return UnitState.RESTORING if self.memory.owes_restore else UnitState.OBSERVING
        if self.memory.overridden_at or self.is_outranked:
            return UnitState.OVERRIDDEN
        return UnitState.WRITE_FAILED if self.memory.failed_writes else UnitState.CONTROLLING

    @property
    def is_back_at_a_raise(self) -> bool:
        """Whether what overrode a lowering was only Coldaisle's own raise from just before."""
        memory, read = self.memory, self.set_point_celsius
        if not (read and memory.first_celsius and memory.overridden_at and memory.writes):
            return False
        is_prompt = (memory.overridden_at - memory.writes[-1]).total_seconds() <= _ECHO_SECONDS
        is_raised = read > memory.first_celsius + SAME_KELVIN
        return is_prompt and is_raised and is_same(read, memory.lowered_from_celsius)

    def is_starved(self, now: float) -> bool:
        """Whether it has a watchdog that may have run out."""
        if self.watchdog_seconds is None:
            return False
        fed_at = self.memory.fed_at
        return fed_at is None or now - fed_at.timestamp() >= self.watchdog_seconds

    def is_guarded(self, now: float) -> bool:
        """Whether a watchdog would undo a raise as soon as the advice itself would."""
        first = self.memory.first_celsius
        if first is None or (self.fallback_celsius or first) > first + SAME_KELVIN:
            return False
        return (self.watchdog_seconds or math.inf) <= NOTICE_SECONDS and not self.is_starved(now)

    def shift_kelvin(self, now: float) -> float:
        """How far the set point is above the one that was found, as far as is known."""
        first, held = self.memory.first_celsius, self.memory.held_celsius
        if first is None or held is None:
            return 0.0
        if not self.is_plausible and self.is_starved(now):
            held = self.fallback_celsius or first
        return held - first


def is_same(celsius: float | None, other: float | None) -> bool:
    return celsius is not None and other is not None and abs(celsius - other) < SAME_KELVIN
