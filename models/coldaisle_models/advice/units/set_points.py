"""A set point for each unit: down at once for safety, and otherwise by a step that surely pays."""

from dataclasses import replace

import numpy as np

from coldaisle_models.advice.actuation import Actuation
from coldaisle_models.advice.advice_state import AdviceState, UnitsState, settling_seconds
from coldaisle_models.advice.reasons import Reason
from coldaisle_models.advice.records import Advice
from coldaisle_models.advice.set_point.best import RECOMMENDED_CELSIUS, surely_pays
from coldaisle_models.advice.set_point.goal import operating_point
from coldaisle_models.advice.set_point.limits import Limits
from coldaisle_models.advice.set_point.move import saving_fields
from coldaisle_models.advice.set_point.supply import LEAD_KELVIN, STEP_KELVIN
from coldaisle_models.advice.units.levelling import are_ready, usable_mixing
from coldaisle_models.advice.units.optimum import Programme, slopes_watts, total_watts
from coldaisle_models.advice.units.probe import probe
from coldaisle_models.physics.mixing import Mixing
from coldaisle_models.policy.cooling import Plant
from coldaisle_models.state.zone import ZoneState
from coldaisle_models.support.arrays import Floats

_ARRIVED = (Reason.AT_LIMIT, Reason.LEAST_POWER)
_WAITING = (Reason.SETTLING, Reason.NOT_FOLLOWED, Reason.UNIT_NOT_READY, Reason.HOT_INLET_SILENT)
_ROUNDING_KELVIN = 0.1
_RESERVE_KELVIN = 0.05
"""A step stays this far inside the limits, so that noise does not take it back."""
_STANDARD_ERRORS = 2.0
_FORGIVEN_KELVIN_PER_SECOND = 0.1 / 3600
"""How fast a dip of a limit is forgotten. Climbing straight back would spend the day's writes."""
_LEAST_STEP_KELVIN = 0.2


def with_unit_set_points(
    state: ZoneState,
    advice_state: AdviceState,
    before: Advice | None,
    limit: Limits,
    actuation: Actuation,
    *,
    is_barred: bool,
) -> AdviceState:
    """`state` is levelled, `advice_state` has the new advice, and `before` was in force."""
    advice, units = advice_state.advice, advice_state.units
    if not (advice and units and (fixed := advice.fixed_supply_celsius)):
        return advice_state
    common, earlier = advice.supply_celsius, (before and before.unit_supply_celsius) or {}
    own: dict[str, float] = {}
    if are_ready(units) and not is_barred and state.policy.advice.unit_spread_kelvin:
        advice_state, own = probe(state, advice_state, has_begun=bool(earlier))
        mixing = usable_mixing(state, units)
        if not own and mixing and _may_differ(state, advice_state.reason, bool(earlier)):
            warmest = _warmest_celsius(state, units, limit, mixing, actuation, fixed)
            spread_kelvin = state.policy.advice.unit_spread_kelvin
            programme = Programme(mixing, warmest, common, fixed, spread_kelvin)
            present = np.array([earlier.get(unit, common) for unit in mixing.units])
            units, celsius = _step(state, advice_state, programme, present, actuation)
            own = dict(zip(mixing.units, celsius.tolist(), strict=True))
    if not (own or earlier):
        return replace(
            advice_state, units=replace(units, stepped_at=units.at, lasting_celsius=None)
        )

    # A unit that is asked for far more than it holds would have the others held back for it.
    lead = max(LEAD_KELVIN, actuation.step_kelvin)
    coldest = min(state.policy.min_supply_celsius, common)
    own = {
        unit: min(own.get(unit, common), max(round(fixed + shift + lead, 2), coldest))
        for unit, shift in actuation.unit_shifts_kelvin.items()
    }
    if any(celsius != common for celsius in own.values()):
        fields = {"unit_supply_celsius": own, "needs_watchdogs": actuation.is_guarded}
        advice = advice.model_copy(update=fields | _saving(state, advice_state, fixed, own))
    reason = advice_state.reason
    if reason is Reason.UNIT_NOT_READY and actuation.may_raise:
        reason = Reason.PROBING
    return replace(advice_state, advice=advice, units=units, reason=reason)


def _saving(
    state: ZoneState, advice_state: AdviceState, fixed_celsius: float, own: dict[str, float]
) -> dict[str, float]:
    """The fields of `Advice`. Without shares, those for one set point stand."""
    total, mixing = (
        state.total_power,
        advice_state.units and usable_mixing(state, advice_state.units),
    )
    if not mixing or total.plant.basis == "unknown":
        return {}
    point, offset = (
        operating_point(state, advice_state.memory),
        advice_state.memory.supply_offset_kelvin,
    )
    fixed, advised = (
        total_watts(total, point, mixing, celsius + (offset or 0.0))
        for celsius in (np.full(len(mixing.units), fixed_celsius), mixing.in_order(own))
    )
    return saving_fields(fixed - advised, is_known=True)


def _may_differ(state: ZoneState, reason: Reason | None, have_begun: bool) -> bool:
    """Units that share a chiller gain nothing, as its water must suit the coldest of them."""
    if state.total_power.plant.basis == "unknown" or state.policy.cooling.plant is Plant.CHILLER:
        return False
    return reason in _ARRIVED or (have_begun and reason in _WAITING)


def _warmest_celsius(
    state: ZoneState,
    units: UnitsState,
    limit: Limits,
    mixing: Mixing,
    actuation: Actuation,
    fixed_celsius: float,
) -> Floats:
    warmest = limit.of_inlets.warmest_celsius(fixed_celsius, is_attended=actuation.is_guarded)
    # Processors warm by at most a kelvin for each kelvin of air.
    present = fixed_celsius + mixing.shares @ mixing.in_order(units.felt_kelvin)
    warmest[0] = np.fmin(warmest[0], present + state.processor_headroom_kelvin)
    return warmest


def _step(
    state: ZoneState,
    advice_state: AdviceState,
    programme: Programme,
    present: Floats,
    actuation: Actuation,
) -> tuple[UnitsState, Floats]:
    units, policy, common = advice_state.units, state.policy, programme.common_celsius
    assert units
    present = np.minimum(present, policy.max_supply_celsius)
    lasting = programme.warmest_celsius
    if units.lasting_celsius is not None and units.lasting_celsius.shape == lasting.shape:
        forgiven_kelvin = _FORGIVEN_KELVIN_PER_SECOND * (units.at - units.lasting_at)
        lasting = np.minimum(lasting, units.lasting_celsius + forgiven_kelvin)
    units = replace(units, lasting_celsius=lasting, lasting_at=units.at)
    anew = replace(units, stepped_at=units.at)
    if programme.excess_kelvin(present) > _ROUNDING_KELVIN:
        at_most_common = np.minimum(present, common)
        coldest = np.minimum(at_most_common, policy.min_supply_celsius)
        lowered = _cautious(programme).solve(-np.ones(len(present)), coldest, present)
        return anew, at_most_common if lowered is None else lowered

    if units.at - units.stepped_at < settling_seconds(state):
        return units, present
    held = programme.fixed_celsius + programme.mixing.in_order(actuation.unit_shifts_kelvin)
    # Half a step would lower one unit now, for a raise of another that comes an hour later.
    has_followed = (present - held < actuation.step_kelvin + _ROUNDING_KELVIN).all()
    if not (has_followed and actuation.may_raise) or advice_state.reason is Reason.HOT_INLET_SILENT:
        return anew, present
    return anew, _improved(
        state, advice_state, replace(programme, warmest_celsius=lasting), present
    )


def _cautious(programme: Programme) -> Programme:
    """With room for noise, and for what the shares may be off by in one step."""
    mixing = programme.mixing
    errors = [mixing.error(1.0 * (mixing.groups == group)) for group in set(mixing.groups)]
    kelvin = _RESERVE_KELVIN + _STANDARD_ERRORS * STEP_KELVIN * np.max(errors, axis=0)
    return replace(programme, warmest_celsius=programme.warmest_celsius - kelvin)


def _improved(
    state: ZoneState, advice_state: AdviceState, programme: Programme, present: Floats
) -> Floats:
    policy, mixing, total = state.policy, programme.mixing, state.total_power
    point = operating_point(state, advice_state.memory)
    offset = advice_state.memory.supply_offset_kelvin or 0.0
    coldest = policy.min_supply_celsius
    if not policy.advice.probe:  # Only a zone that may try colder air gets it to save power.
        usual = min(RECOMMENDED_CELSIUS, programme.fixed_celsius, programme.common_celsius)
        coldest = max(coldest, usual)
    found = _cautious(programme).solve(
        slopes_watts(total, point, mixing, present + offset),
        np.maximum(present - STEP_KELVIN, np.minimum(present, coldest)),
        np.minimum(present + STEP_KELVIN, policy.max_supply_celsius),
    )
    if found is None:
        return present
    # Leaving out a small raise is always safe, and spares a write.
    found = np.where(found - present < _LEAST_STEP_KELVIN - 1e-9, np.minimum(found, present), found)
    now, then = (total_watts(total, point, mixing, each + offset) for each in (present, found))
    return found if surely_pays(now, then) else present
