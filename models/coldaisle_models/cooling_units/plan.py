"""The writes that bring a zone's units toward its advice.

A unit moves from the set point at which it was found by as much as the advice is from the zone's
fixed set point. That keeps the differences that the site chose, and suits return air as well.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from coldaisle_models.advice.actuation import Actuation
from coldaisle_models.advice.advice_state import SETTLING_LAGS
from coldaisle_models.advice.records import Advice
from coldaisle_models.advice.set_point.supply import STEP_KELVIN
from coldaisle_models.cooling_units.unit import SAME_KELVIN, Unit, UnitState, is_same
from coldaisle_models.policy.zone import ZonePolicy

SPREAD_KELVIN = 1.0
"""How far a unit may be raised ahead of the one that lags most, so that they do not fight."""

_EASY_WRITES, _BUDGET_WRITES = 16, 30
"""In a day, as a set point often lives in memory that wears out. Past the first, a raise waits
for an hour without a write. Past the second none is made, and each lowering goes further."""
_SPARING_SECONDS = 3600.0
_FIRST_RETRY_SECONDS, _LAST_RETRY_SECONDS = 5.0, 7200.0


@dataclass(frozen=True, slots=True)
class Command:
    write_celsius: float | None = None
    is_restore: bool = False
    """The write puts back what was found, and then gives up Coldaisle's priority."""
    yields: bool = False
    """Give up that priority without a write, as someone else has set the unit."""
    feeds_watchdog: bool = False


def actuation(units: Sequence[Unit], now: float) -> Actuation | None:
    """None unless some unit is under control."""
    taken = [u for u in units if u.wants_control and u.memory.first_celsius is not None]
    if not taken:
        return None
    found = [u.memory.first_celsius or 0.0 for u in taken if not u.regulates_return]
    # A unit that is stuck must not hide from the advice how far the others have come down.
    following = [unit for unit in taken if unit.state is UnitState.CONTROLLING] or taken
    return Actuation(
        fixed_celsius=round(fmean(found), 2) if found else None,
        shift_kelvin=fmean(unit.shift_kelvin(now) for unit in following),
        step_kelvin=max(unit.degrees.step_kelvin for unit in taken),
        is_guarded=all(unit.is_guarded(now) for unit in taken),
        may_raise=all(unit.state.is_well for unit in units),
        unit_shifts_kelvin={u.name: u.shift_kelvin(now) for u in taken if not u.regulates_return},
    )


def plan_writes(
    units: Sequence[Unit],
    advice: Advice | None,
    policy: ZonePolicy,
    now: float,
    *,
    is_last_chance: bool = False,
) -> dict[str, Command]:
    """A command for each of a zone's units, whose memories include the latest read.

    With `is_last_chance`, a write that failed is repeated without a pause.
    """
    zone = actuation(units, now)
    asked = _asked_kelvin(units, advice, zone, now)
    lag = max((asked[u.name] - u.shift_kelvin(now) for u in units if asked), default=0.0)
    commands = {}
    for unit in units:
        kelvin = None
        if asked and unit.wants_control:
            kelvin = asked[unit.name]
            kelvin = min(
                kelvin, max(kelvin - lag + max(SPREAD_KELVIN, unit.degrees.step_kelvin), 0.0)
            )
        may_raise = zone is not None and zone.may_raise
        commands[unit.name] = _command(unit, kelvin, policy, now, may_raise, is_last_chance)
    return commands


def _asked_kelvin(
    units: Sequence[Unit],
    advice: Advice | None,
    zone: Actuation | None,
    now: float,
) -> dict[str, float]:
    """How far the advice asks each unit to move. Empty without advice that may be obeyed."""
    if not (zone and advice and advice.is_valid(now) and (fixed := advice.fixed_supply_celsius)):
        return {}
    if not is_same(fixed, zone.fixed_celsius or fixed):
        return {}  # It was worked out before the units were found, from another set point.
    warmest = math.inf if zone.is_guarded else advice.unattended_supply_celsius or fixed
    own = advice.unit_supply_celsius or {}
    if advice.needs_watchdogs:
        own = {name: min(celsius, warmest) for name, celsius in own.items()}
    common = min(advice.supply_celsius, warmest)
    return {unit.name: own.get(unit.name, common) - fixed for unit in units}


def _command(
    unit: Unit,
    kelvin: float | None,
    policy: ZonePolicy,
    now: float,
    may_raise: bool,
    is_last_chance: bool,
) -> Command:
    memory, read, first = unit.memory, unit.set_point_celsius, unit.memory.first_celsius
    if read is None or first is None or not unit.is_plausible:
        return Command()
    feeds = unit.wants_control and unit.watchdog_seconds is not None
    if memory.overridden_at:
        # A watchdog that ran out would undo the other's set point. A raise must not outlast it.
        feeds &= not unit.is_back_at_a_raise
        return Command(yields=memory.owes_restore, feeds_watchdog=feeds)

    goal = first if kelvin is None else _goal_celsius(unit, first, kelvin, policy, now)
    celsius: float | None = None
    if not unit.wants_control:
        celsius = first if memory.owes_restore else None
    elif goal < read - SAME_KELVIN:
        celsius = _lowered_celsius(unit, goal, first, policy)
        # Where a write does not get through, the watchdog is the way down.
        feeds &= not (memory.failed_writes and read > first)
    elif goal > read + SAME_KELVIN and kelvin is None:
        celsius = first if len(memory.writes) < _BUDGET_WRITES else None
    elif goal > read + SAME_KELVIN:
        # A unit whose own write failed holds the others back, and must be able to try again.
        is_free = may_raise or memory.failed_writes > 0
        celsius = _raised_celsius(unit, goal, read, policy, now) if is_free else None
    elif memory.failed_writes or memory.pending_celsius is not None:
        celsius = read  # The last write could still take effect.
    elif kelvin is None and memory.owes_restore:
        celsius = first
    if celsius is not None and not is_last_chance and _is_backing_off(unit, celsius, now):
        celsius = None
    return Command(celsius, is_restore=is_same(celsius, first), feeds_watchdog=feeds)


def _goal_celsius(unit: Unit, first: float, kelvin: float, policy: ZonePolicy, now: float) -> float:
    """A value that the unit can take, rounded toward cold, inside the zone's limits."""
    warmest = unit.plausible_celsius[1]
    if not unit.regulates_return:
        warmest = min(warmest, policy.max_supply_celsius)
    elif not unit.is_guarded(now):
        # As load falls, such a unit lets the whole room warm up to its set point.
        warmest = min(policy.max_supply_celsius, policy.redline_celsius - policy.margin_kelvin / 2)
    goal = unit.degrees.at_most(min(first + kelvin, max(warmest, first)))
    return max(goal, first if kelvin > -SAME_KELVIN else _coldest_celsius(unit, first, policy))


def _coldest_celsius(unit: Unit, first: float, policy: ZonePolicy) -> float:
    coldest = min(policy.min_supply_celsius, policy.max_supply_celsius)
    return min(unit.degrees.at_least(max(coldest, unit.plausible_celsius[0])), first)


def _lowered_celsius(unit: Unit, goal: float, first: float, policy: ZonePolicy) -> float:
    """A lowering never waits. Once writes are scarce or unreliable, it is made to last."""
    strain = max(len(unit.memory.writes) + 1 - _BUDGET_WRITES, 0)
    strain += min(unit.memory.failed_writes, 2)
    floor = first if goal >= first else _coldest_celsius(unit, first, policy)
    return max(unit.degrees.at_most(goal - STEP_KELVIN * strain), floor)


def _raised_celsius(
    unit: Unit, goal: float, read: float, policy: ZonePolicy, now: float
) -> float | None:
    memory, degrees = unit.memory, unit.degrees
    if len(memory.writes) >= _BUDGET_WRITES:
        return None
    if len(memory.writes) >= _EASY_WRITES and _since_write(unit, now) < _SPARING_SECONDS:
        return None
    step = max(degrees.at_most(read + STEP_KELVIN), degrees.at_least(read + SAME_KELVIN))
    celsius = min(goal, step)
    settling = SETTLING_LAGS * policy.advice.cooling_lag_seconds
    pause_seconds = settling * max((celsius - read) / STEP_KELVIN, 1.0)
    has_settled = not memory.raised_at or now - memory.raised_at.timestamp() >= pause_seconds
    is_repeat = memory.failed_writes and is_same(celsius, memory.pending_celsius)
    return celsius if has_settled or is_repeat else None


def _is_backing_off(unit: Unit, celsius: float, now: float) -> bool:
    """A lowering does not wait because a raise failed, nor a restore because anything else did."""
    memory = unit.memory
    failed, held = memory.pending_celsius, memory.held_celsius
    if not memory.failed_writes or failed is None or held is None:
        return False
    if celsius <= held < failed or not (unit.wants_control or is_same(celsius, failed)):
        return False
    pause_seconds = _FIRST_RETRY_SECONDS * 2 ** min(memory.failed_writes - 1, 20)
    return _since_write(unit, now) < min(pause_seconds, _LAST_RETRY_SECONDS)


def _since_write(unit: Unit, now: float) -> float:
    return now - unit.memory.writes[-1].timestamp() if unit.memory.writes else math.inf
