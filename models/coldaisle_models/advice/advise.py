"""One step of a zone's advice: look at the air, find the limit, and move the set point.

The loop is closed on the inlets. The limit is the set point that the air shows plus the room that
the inlets have, so whatever warms them lowers it, and no supply reading can lift it.
"""

from collections.abc import Collection
from dataclasses import replace
from itertools import compress
from operator import attrgetter

import numpy as np

from coldaisle_models.advice.actuation import Actuation, anchored
from coldaisle_models.advice.advice_state import AdviceState, fixed_celsius, settling_seconds
from coldaisle_models.advice.air import LEAST_INLETS, Air
from coldaisle_models.advice.incident import watch_for_failure
from coldaisle_models.advice.reasons import Reason
from coldaisle_models.advice.records import Advice
from coldaisle_models.advice.set_point.limits import (
    Limits,
    limits,
    no_hotter,
    with_peak,
    without_onset,
)
from coldaisle_models.advice.set_point.move import move
from coldaisle_models.advice.set_point.supply import (
    LEAD_KELVIN,
    STEP_KELVIN,
    observe,
    shown_set_point_celsius,
)
from coldaisle_models.advice.units.levelling import (
    are_uneven,
    follow_units,
    levelled,
    usable_mixing,
)
from coldaisle_models.advice.units.set_points import with_unit_set_points
from coldaisle_models.advice.units.smoothing import smoothed
from coldaisle_models.state.zone import ZoneState
from coldaisle_models.support.arrays import Flags
from coldaisle_models.support.schema import moment

_RENEW_WITH_SHARE_LEFT = 2 / 3
_LEAST_SHARE_OF_SENSORS = 0.8
_LEAST_SHARE_OF_NODES = 0.5


def advise(
    state: ZoneState | None,
    before: AdviceState,
    now: float,
    *,
    is_placing: bool,
    has_controller: bool = False,
    actuation: Actuation | None = None,
    down_nodes: Collection[str] = (),
) -> AdviceState:
    """The advice's state after one step. `state` is None for a zone that is gone.

    `is_placing` says that an extender is at work, and `has_controller` that the advice is sent to
    a cooling controller. `actuation` is what the zone's own units were set to, if it has any in
    Control. No reading is expected of `down_nodes`.
    """
    if state is None:
        return AdviceState(memory=before.memory, reason=Reason.NO_ZONE).following(before, now)
    state, before = anchored(state, before, actuation)
    has_controller |= actuation is not None
    is_down = np.array([each.node in down_nodes for each in state.physics.locations])
    is_down |= state.stopped
    may_start = state.stopped & state.policy.switches_nodes
    # A stopped node may be started at any time, so the air must suit its inlet and bear its heat.
    state = state.with_stopped(np.zeros_like(is_down))
    before = replace(before, units=follow_units(state, before.units, actuation, now))
    state, level = levelled(state, before, actuation)
    advice_state = observe(state, is_down, before, now, level)
    air, fixed = advice_state.air, fixed_celsius(state, advice_state.memory)
    assert air is not None
    is_assumed = state.policy.fixed_supply_celsius is None and actuation is None
    advice_state = replace(advice_state, assumed_celsius=fixed if is_assumed else None)
    foreseen, advice_state = smoothed(air.foreseen(state), advice_state)
    shown = shown_set_point_celsius(state, advice_state, has_controller=has_controller)
    advice_state = watch_for_failure(state, advice_state, shown, now - (before.air or air).at)
    in_force = before.in_force(now)
    has_failed = advice_state.memory.open_incident and not before.memory.open_incident
    advice_state = _judge_first_supply(state, advice_state, in_force if has_failed else None, now)
    is_missed = air.is_silent | (may_start & ~state.guarded)
    bar = _bar(state, advice_state, air, is_missed)

    if fixed is None or shown is None or np.isnan(air.inlet_celsius).all():
        advice_state = replace(advice_state, advice=in_force, reason=bar)
    else:
        advice_state, limit = _find_limit(foreseen, advice_state, air, is_missed, shown, fixed)
        if is_placing and state.policy.advice.count_on_placement:
            limit = limit.with_further_gain()
        if actuation and not actuation.is_guarded:
            limit = limit.unattended()
        advice_state = move(state, advice_state, limit, shown, fixed, bar, level)
        if actuation:
            advice_state = with_unit_set_points(
                state, advice_state, in_force, limit, actuation, is_barred=bar is not None
            )

    if state.policy.paused:
        bar = Reason.PAUSED
    # A failure first takes the raise back in so many words. Colder advice may follow.
    ends_raise = has_failed and in_force and fixed and in_force.supply_celsius > fixed
    has_no_say = bar is Reason.PAUSED or advice_state.memory.is_first_supply_refuted
    if bar and (has_no_say or ends_raise or not _stays_colder(advice_state, in_force, fixed)):
        advice_state = advice_state.remembering(raised_at=before.memory.raised_at).withdrawn(bar)
    advice = advice_state.advice and _dated(state, advice_state.advice, in_force, now)
    return replace(advice_state, advice=advice, reason=bar or advice_state.reason).following(
        before, now
    )


def _judge_first_supply(
    state: ZoneState, advice_state: AdviceState, at_failure: Advice | None, now: float
) -> AdviceState:
    """Whether the first supply reading may go on standing in for the fixed set point.

    Where the sensor reads high, the first advice is a leap, which looks like failed cooling. A real
    failure shows by outlasting the withdrawal. `at_failure` is the advice if one opened just now.
    """
    memory, first = advice_state.memory, advice_state.memory.first_supply_celsius
    if state.policy.fixed_supply_celsius or first is None:
        return advice_state.remembering(is_first_supply_refuted=False)
    incident, settling = memory.open_incident, settling_seconds(state)
    has_leapt = state.has_supply_reading and state.supply_celsius > first + LEAD_KELVIN
    if not (has_leapt and incident and memory.raised_at):
        return advice_state
    if (incident.started_at - memory.raised_at).total_seconds() > settling:
        return advice_state
    if at_failure and at_failure.supply_celsius <= first + STEP_KELVIN:
        return advice_state.remembering(is_first_supply_refuted=True)
    if now - incident.started_at.timestamp() > settling:
        return advice_state.remembering(is_first_supply_refuted=False)
    return advice_state


def _bar(state: ZoneState, advice_state: AdviceState, air: Air, is_missed: Flags) -> Reason | None:
    """Why the air may not be warmer than the fixed set point, if it may not.

    `is_missed` has the inlets that are silent, or that the model has not seen since they stopped.
    """
    memory, reporting = advice_state.memory, np.isfinite(air.inlet_celsius)
    expected = reporting | air.is_silent
    enough = max(
        _LEAST_SHARE_OF_SENSORS * (state.guarded & expected).sum(),
        _LEAST_SHARE_OF_NODES * expected.sum(),
        min(LEAST_INLETS, state.guarded.sum()) if air.is_down.any() else 0,
        1,
    )
    has_yardstick = state.has_supply_reading and not memory.is_first_supply_refuted
    unknown = _names(state, ~state.guarded & is_missed)
    bars = {
        Reason.COOLING_INCIDENT: memory.open_incident,
        Reason.TOO_FEW_INLETS: reporting.sum() < enough,
        Reason.SUPPLY_UNKNOWN: not (has_yardstick or state.policy.fixed_supply_celsius),
        Reason.NO_MODEL: state.physics.inlet is None,
        Reason.HOT_INLET_SILENT: not unknown.isdisjoint(memory.hottest_inlets),
    }
    return next((reason for reason, holds in bars.items() if holds), None)


def _find_limit(
    state: ZoneState,
    advice_state: AdviceState,
    air: Air,
    is_missed: Flags,
    shown: float,
    fixed: float,
) -> tuple[AdviceState, Limits]:
    memory, incident = advice_state.memory, advice_state.memory.open_incident
    supply = memory.inferred_supply_celsius or shown
    earlier = without_onset(memory.peaks, incident) if incident else memory.peaks
    # A supply reading that dips for a moment must not count as a week's hottest rise.
    coldest = air.expected_celsius + min(memory.supply_offset_kelvin or 0.0, 0.0) - LEAD_KELVIN
    peaks = with_peak(earlier, state, max(supply, coldest), air.at)
    limit = limits(state, peaks, shown, supply, fixed)
    # An estimate of a silent inlet must not be what takes it off the list.
    still_silent = _names(state, is_missed) & {*memory.hottest_inlets}
    if (
        advice_state.units
        and are_uneven(advice_state.units)
        and not usable_mixing(state, advice_state.units)
    ):
        peaks = no_hotter(peaks, earlier)  # The mean supply air is not that of the hottest inlet.
    advice_state = advice_state.remembering(
        peaks=earlier if incident else peaks,
        hottest_inlets=tuple(sorted(still_silent | limit.hottest_inlets)),
    )
    return advice_state, limit


def _stays_colder(advice_state: AdviceState, in_force: Advice | None, fixed: float | None) -> bool:
    """Whether the advice is for colder air than the fixed set point, and still has a cause."""
    advice = advice_state.advice
    if advice is None or fixed is None or advice.supply_celsius >= fixed:
        return False
    was_colder = in_force is not None and in_force.supply_celsius < fixed
    # Failed cooling drives the advice to its floor, and the steps back from there take hours.
    returns_in_steps = was_colder and not advice_state.memory.open_incident
    return returns_in_steps or advice.safe_supply_celsius < fixed


def _dated(state: ZoneState, advice: Advice, in_force: Advice | None, now: float) -> Advice:
    """Advice stands as it is until its set point changes or its expiry needs renewing."""
    valid_seconds = state.policy.advice.valid_seconds
    same = attrgetter(
        "supply_celsius", "fixed_supply_celsius", "unit_supply_celsius", "needs_watchdogs"
    )
    if in_force and same(in_force) == same(advice):
        share_left = (in_force.expires_at.timestamp() - now) / valid_seconds
        if _RENEW_WITH_SHARE_LEFT < share_left <= 1:
            return in_force
    return advice.model_copy(update={"expires_at": moment(now + valid_seconds)})


def _names(state: ZoneState, chosen: Flags) -> set[str]:
    return {location.node for location in compress(state.physics.locations, chosen)}
