"""What a zone's cooling units were really set to, on which the advice closes its loop."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from coldaisle_models.advice.advice_state import AdviceState, fixed_celsius
from coldaisle_models.state.zone import ZoneState


@dataclass(frozen=True, slots=True)
class Actuation:
    fixed_celsius: float | None
    """The mean set point at which the units were found. None if they all regulate return air."""
    shift_kelvin: float
    """How far they now stand above the set points at which they were found."""
    step_kelvin: float
    """The coarsest unit's smallest step. The advice must lead by that much before it moves."""
    is_guarded: bool
    """Every unit returns to a safe set point by itself, and in time, if Coldaisle dies."""
    may_raise: bool
    unit_shifts_kelvin: Mapping[str, float] = field(default_factory=dict)
    """`shift_kelvin` of each unit that regulates its supply air."""


def anchored(
    state: ZoneState, advice_state: AdviceState, actuation: Actuation | None
) -> tuple[ZoneState, AdviceState]:
    """With the set point at which the units were found as the fixed one, whatever was stated.

    If that changes it, the advice begins anew, as all its figures were relative to the old one.
    """
    found, memory = actuation.fixed_celsius if actuation else None, advice_state.memory
    if found != memory.found_supply_celsius:
        stated = fixed_celsius(state, memory)
        if (found or stated) != (memory.found_supply_celsius or stated):
            forgotten = ("inferred_supply_celsius", "supply_offset_kelvin", "withdrawn_advice")
            advice_state = AdviceState(memory=memory).remembering(**dict.fromkeys(forgotten))
        advice_state = advice_state.remembering(found_supply_celsius=found)
    if found is None:
        return state, advice_state
    policy = state.policy.model_copy(update={"fixed_supply_celsius": found})
    return replace(state, policy=policy), advice_state
