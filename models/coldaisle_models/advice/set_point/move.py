"""The next set point: down at once for safety, and otherwise by a step toward the goal.

With a controller, the set point keeps falling until the inlets have their margin. Without one, it
asks only for what they lack. One noisy reading does not take it under the fixed set point. Advice
for colder air ends in steps, or at once in an incident when the fixed set point is safe again.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from statistics import median_high

import numpy as np

from coldaisle_models.advice.actuation import Actuation
from coldaisle_models.advice.advice_state import AdviceState, settling_seconds
from coldaisle_models.advice.reasons import Reason
from coldaisle_models.advice.records import Advice, Memory
from coldaisle_models.advice.set_point.goal import Goal, find_goal, operating_point, starts_a_probe
from coldaisle_models.advice.set_point.limits import Limits
from coldaisle_models.advice.set_point.supply import LEAD_KELVIN, STEP_KELVIN
from coldaisle_models.policy.zone import ZonePolicy
from coldaisle_models.state.zone import ZoneState
from coldaisle_models.support.arrays import Floats
from coldaisle_models.support.draws import interval
from coldaisle_models.support.schema import moment

_LEAST_MOVE_KELVIN = 0.2
_ONE_READING_KELVIN = 0.75
"""What one reading of whole degrees that noise has tipped can take off the limit."""


def safe_range(policy: ZonePolicy, limit: Limits, fixed_celsius: float) -> tuple[float, float]:
    """The coldest and the warmest set point that may be advised."""
    coldest = min(policy.min_supply_celsius, policy.max_supply_celsius)
    warmest = _set_point(limit.supply_celsius, fixed_celsius)
    return coldest, min(max(warmest, coldest), policy.max_supply_celsius)


def move(
    state: ZoneState,
    advice_state: AdviceState,
    limit: Limits,
    shown: float,
    fixed: float,
    bar: Reason | None,
    actuation: Actuation | None = None,
) -> AdviceState:
    """A raise goes only to what has been safe for a whole settling time."""
    policy, air, memory = state.policy, advice_state.air, advice_state.memory
    assert air is not None
    now, in_force = air.at, advice_state.in_force(air.at)
    coldest, safe = safe_range(policy, limit, fixed)
    # Air that is colder than the fixed set point may be so because that is misstated.
    to_come = max(fixed - air.expected_celsius, 0.0)
    heading_for = (memory.inferred_supply_celsius or shown) + to_come
    start = in_force.supply_celsius if in_force else _set_point(min(heading_for, fixed), fixed)
    if start + STEP_KELVIN < coldest or max(limit.supply_celsius, fixed) < coldest:
        return advice_state.withdrawn(Reason.BELOW_LIMITS)

    since = now - settling_seconds(state)
    recent = (*((at, value) for at, value in advice_state.safe_celsius if at > since), (now, safe))
    safe, lasting = (
        fixed if _is_noise(policy, recent, fixed, since, celsius) else celsius
        for celsius in (safe, min(value for _, value in recent))
    )

    goal = find_goal(state, memory, (coldest, safe), fixed, start, now)
    if bar or policy.paused:
        goal = Goal(math.inf, Reason.AT_LIMIT, goal.best_celsius)
    elif goal.reason is Reason.PROBING and starts_a_probe(memory, now):
        advice_state = advice_state.remembering(probed_at=moment(now))

    lead = LEAD_KELVIN + (actuation.step_kelvin if actuation else 0.0)
    step = _set_point(min(lasting, goal.celsius, start + STEP_KELVIN, shown + lead), fixed)
    silent = {
        each.node for each, has_none in zip(air.locations, air.is_silent, strict=True) if has_none
    }
    is_hot_silent = not silent.isdisjoint(memory.hottest_inlets)
    is_limited = goal.celsius >= safe and goal.reason is not Reason.PROBING
    has_arrived = not _is_a_move(start, goal.celsius, fixed)
    holds = {
        Reason.COOLING_INCIDENT: bar is Reason.COOLING_INCIDENT,
        Reason.TOO_FEW_INLETS: bar is Reason.TOO_FEW_INLETS,
        goal.reason: has_arrived and not (is_limited or is_hot_silent),
        Reason.AT_LIMIT: not _is_a_move(start, lasting, fixed),
        Reason.HOT_INLET_SILENT: is_hot_silent,
        Reason.UNIT_NOT_READY: actuation and not actuation.may_raise,
        Reason.SETTLING: memory.raised_at and memory.raised_at.timestamp() > since,
        Reason.NOT_FOLLOWED: not _is_a_move(start, step, fixed),
    }
    reason = next((reason for reason, applies in holds.items() if applies), None)
    set_point = min(start, safe) if reason else step
    if _eases(memory, set_point, goal, fixed, since):
        # A raise that has lost its evidence ends at once.
        least = -math.inf if goal.reason is Reason.NO_EVIDENCE else set_point - STEP_KELVIN
        set_point = _set_point(max(goal.celsius, least), fixed)
        advice_state = advice_state.remembering(eased_at=moment(math.ceil(now)))
    set_point = max(set_point, coldest)
    if set_point > start:
        advice_state = advice_state.remembering(raised_at=moment(math.ceil(now)))

    advice = Advice(
        supply_celsius=set_point,
        expires_at=moment(now + policy.advice.valid_seconds),
        limiting_inlet=limit.inlet,
        safe_supply_celsius=safe,
        best_supply_celsius=goal.best_celsius,
        fixed_supply_celsius=fixed,
        unattended_supply_celsius=_set_point(
            min(limit.unattended_celsius, policy.max_supply_celsius), fixed
        ),
        further_gain_kelvin=_round_down(limit.further_gain_kelvin),
        **_saving(state, memory, fixed, set_point),
    )
    return replace(
        advice_state, advice=advice, safe_celsius=recent, reason=reason or Reason.SETTLING
    )


def _is_noise(
    policy: ZonePolicy,
    recent: Sequence[tuple[float, float]],
    fixed: float,
    since: float,
    limit_celsius: float,
) -> bool:
    """Whether a limit is under the fixed set point only by what the `recent` ones show to be noise.

    A hall that is set right at its margin would otherwise be cooled for every tipped reading.
    """
    (first_at, _), (now, _) = recent[0], recent[-1]
    is_slight = 0 < fixed - limit_celsius <= min(_ONE_READING_KELVIN, policy.margin_kelvin / 2)
    if not is_slight or fixed > policy.max_supply_celsius or first_at > (since + now) / 2:
        return False
    return median_high(value for _, value in recent) >= fixed - _ONE_READING_KELVIN / 2


def _is_a_move(colder: float, warmer: float, fixed: float) -> bool:
    """A small one is worth making only to meet the fixed set point."""
    return warmer - colder >= _LEAST_MOVE_KELVIN - 1e-9 or colder < fixed <= warmer


def _eases(memory: Memory, set_point: float, goal: Goal, fixed: float, since: float) -> bool:
    """Whether to step down to a goal that is colder."""
    if goal.reason is Reason.NO_EVIDENCE:
        return set_point > goal.celsius
    has_settled = not memory.eased_at or memory.eased_at.timestamp() <= since
    return has_settled and _is_a_move(goal.celsius, set_point, fixed)


def _saving(state: ZoneState, memory: Memory, fixed: float, set_point: float) -> dict[str, float]:
    """The fields of `Advice`. Without evidence there is only the range."""
    supplies = np.array([fixed, set_point]) + (memory.supply_offset_kelvin or 0.0)
    saved = state.total_power.watts(operating_point(state, memory), supplies) @ [1, -1]
    is_known = state.total_power.plant.basis != "unknown" or set_point == fixed
    return saving_fields(saved, is_known=is_known)


def saving_fields(saved_watts: Floats, *, is_known: bool) -> dict[str, float]:
    """From draws of the saving."""
    least, most = interval(saved_watts)
    figures = {"least_saving_watts": round(least), "most_saving_watts": round(most)}
    return figures | ({"estimated_saving_watts": round(saved_watts.mean())} if is_known else {})


def _set_point(celsius: float, fixed: float) -> float:
    """In tenths, rounded down, unless that is what the fixed set point rounds to."""
    rounded = _round_down(celsius)
    return fixed if rounded == _round_down(fixed) else rounded


def _round_down(celsius: float) -> float:
    return math.floor(round(celsius * 10, 3)) / 10
