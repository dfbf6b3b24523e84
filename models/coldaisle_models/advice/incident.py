"""Whether cooling has failed: the inlets of a zone, or of several racks, leave their baseline.

Healthy halls drift by several kelvin in a day. So a slow rise is a failure only once it is large,
or has used up most of the way to a redline. The supply sensor raises no alarm: it reads the same
for a failed unit as for a raised set point, and many zones have none.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import datetime

import numpy as np

from coldaisle_models.advice.advice_state import AdviceState, fixed_celsius, settling_seconds
from coldaisle_models.advice.air import LEAST_INLETS, Air, most_from_load_kelvin
from coldaisle_models.advice.baseline import Baseline
from coldaisle_models.advice.records import Incident, Memory, RackRise
from coldaisle_models.advice.units.failure import Suspects, failed_units, watch_units
from coldaisle_models.hall.history import History
from coldaisle_models.state.zone import ZoneState
from coldaisle_models.support.arrays import Flags, Floats, Indexes
from coldaisle_models.support.errors import TooLittleDataError
from coldaisle_models.support.schema import moment

SUDDEN_KELVIN = 2.0
_SUDDEN_RACK_KELVIN = 3.0
"""One rack has fewer sensors than a zone, and feels more of its neighbours' load."""
_LEAST_SLOW_KELVIN, _MOST_SLOW_KELVIN = 1.25, 5.0
_SLOW_KELVIN_PER_HEADROOM = 2.0
"""Between those, a rise must be this many times what is left under the redline."""

WARMING_KELVIN = 0.5
"""A smaller change in a rack's rise may be noise."""

LONGEST_ONSET_SECONDS = 6 * 3600.0
_SHORTEST_ONSET_SECONDS = 1800.0
"""How long before an incident is noticed the air is taken to have been warming."""

_NOISE_KELVIN = 1.0
"""What sensors of whole degrees differ by for no cause."""

_RECOVERED_KELVIN = 1.0
_INCIDENTS_KEPT = 20


@dataclass(frozen=True)
class _Failure:
    racks: frozenset[str]
    """Empty for a zone without racks."""
    before_celsius: Floats
    """Each inlet without its rise."""


def watch_for_failure(
    state: ZoneState, advice_state: AdviceState, set_point_celsius: float | None, seconds: float
) -> AdviceState:
    """Open an incident at once, and close it when all has been well for a settling time.

    `set_point_celsius` is the one that the air shows, and `seconds` the time since the last step.
    """
    air, memory = advice_state.air, advice_state.memory
    assert air is not None
    baseline = advice_state.baseline or Baseline.begin(air)
    set_point = float(np.fmin(set_point_celsius or np.nan, air.expected_celsius))
    if baseline.lacks_a_start(air):
        baseline = baseline.seeded(air, set_point, _remembered_rise(state, advice_state, air))
    rise = baseline.rise_kelvin(air)
    by_rack = _shared_rise(rise, state.physics.rack)
    advice_state = replace(advice_state, baseline=baseline.including(air, seconds))
    lasting_kelvin = by_rack[1:].max(axis=0)
    advice_state = advice_state.remembering(
        racks=_rack_rises(state, memory, lasting_kelvin, air.at)
    )
    advice_state, suspects = watch_units(state, advice_state)
    if air.can_show_a_failure and (failure := _failure(state, rise, by_rack, suspects)):
        advice_state = _with_failure(state, advice_state, failure, air)
    else:
        advice_state = _recover(state, advice_state, air)
    incident = advice_state.memory.open_incident
    if incident and (units := failed_units(state, suspects, incident)) != incident.units:
        return _amended(advice_state, units=units)
    return advice_state


def onset(incident: Incident) -> float:
    """From when the air may have been warming."""
    started_at = incident.started_at.timestamp()
    seconds = started_at - (incident.warming_since or incident.started_at).timestamp()
    return started_at - min(seconds + _SHORTEST_ONSET_SECONDS, LONGEST_ONSET_SECONDS)


def without_incidents(history: History, incidents: Iterable[Incident]) -> History:
    """Also leaves out the time before each, in which the air may already have been warming."""
    kept = np.ones(len(history.times), bool)
    for incident in incidents:
        end = incident.ended_at.timestamp() if incident.ended_at else np.inf
        kept &= (history.times < onset(incident)) | (history.times > end)
    if not kept.any():
        raise TooLittleDataError("Every reading is from a cooling incident.")
    return history.during(kept)


def _shared_rise(rise: Floats, group: Indexes) -> Floats:
    """How far each group's inlets rose together, [span, group]. Minus infinity without readings.

    It is a winsorised mean. A median would keep the sensors' whole degrees, and a plain mean would
    follow one hot inlet.
    """
    shared = np.full((len(rise), group.max() + 1), -np.inf)
    reporting = ~np.isnan(rise[0])
    groups, group, counts = np.unique(group[reporting], return_inverse=True, return_counts=True)
    middles = counts.cumsum() - counts + (counts - 1) // 2
    for span, kelvin in enumerate(rise[:, reporting]):
        median = kelvin[np.lexsort((kelvin, group))][middles][group]
        near = np.clip(kelvin, median - _NOISE_KELVIN, median + _NOISE_KELVIN)
        shared[span, groups] = np.bincount(group, near) / counts
    return shared


def _failure(
    state: ZoneState, rise: Floats, by_rack: Floats, suspects: Suspects
) -> _Failure | None:
    rack, most = state.physics.rack, rise.max(axis=0)
    if np.nanmax(most) < _LEAST_SLOW_KELVIN:
        return None
    headroom = state.redline_celsius - state.inlet_reading_celsius
    # An inlet that was over its redline anyway, or has not risen, is no reason for haste.
    is_nearing = (most > _LEAST_SLOW_KELVIN / 2) & (headroom + most >= 0)
    limit = np.where(is_nearing, _SLOW_KELVIN_PER_HEADROOM * headroom, np.inf)
    limit = limit.clip(_LEAST_SLOW_KELVIN, _MOST_SLOW_KELVIN)
    rack_limit = np.full(by_rack.shape[1], _MOST_SLOW_KELVIN)
    np.minimum.at(rack_limit, rack, limit)

    kelvin = by_rack.max(axis=0)
    is_alarming = (by_rack[0] >= _SUDDEN_RACK_KELVIN) | (kelvin >= rack_limit)
    if suspects.is_clear:
        is_alarming |= by_rack[0] >= _LEAST_SLOW_KELVIN
    has_risen = is_alarming | (kelvin >= max(_LEAST_SLOW_KELVIN, kelvin.max() / 2))
    inlets = has_risen[rack] & ~np.isnan(most)
    least_racks = 1 if suspects.warm or suspects.silent else 2
    in_racks = is_alarming.any() and has_risen.sum() >= least_racks and inlets.sum() >= LEAST_INLETS
    in_zone = _shared_rise(rise, np.zeros_like(rack))[:, 0]
    if not (in_racks or in_zone[0] >= SUDDEN_KELVIN or in_zone.max() >= limit.min()):
        return None
    names = (state.physics.rack_names[number] for number in np.flatnonzero(has_risen))
    return _Failure(frozenset(filter(None, names)), state.inlet_reading_celsius - most)


def _with_failure(
    state: ZoneState, advice_state: AdviceState, failure: _Failure, air: Air
) -> AdviceState:
    """With a new incident, or with the open one spread to more racks."""
    memory, incident = advice_state.memory, advice_state.memory.open_incident
    advice_state = replace(advice_state, cool_since=None)
    if incident is None:
        opened = Incident(
            started_at=moment(air.at),
            inlets_before_celsius=_mean(
                failure.before_celsius, state.physics.in_racks(failure.racks)
            ),
            racks=tuple(sorted(failure.racks)),
            warming_since=_warming_since(memory, failure.racks),
        )
        return advice_state.remembering(incidents=(*memory.incidents, opened)[-_INCIDENTS_KEPT:])
    racks = failure.racks.union(incident.racks)
    if not incident.racks or len(racks) == len(incident.racks):
        return advice_state
    known = state.physics.in_racks(incident.racks)
    before = np.where(known, incident.inlets_before_celsius, failure.before_celsius)
    mean = _mean(before, state.physics.in_racks(racks))
    return _amended(advice_state, racks=tuple(sorted(racks)), inlets_before_celsius=mean)


def _recover(state: ZoneState, advice_state: AdviceState, air: Air) -> AdviceState:
    incident = advice_state.memory.open_incident
    if incident is None:
        return advice_state
    if not _is_cool_again(state, air, incident) or _is_masked(state, advice_state, incident):
        return replace(advice_state, cool_since=None)
    if air.at - (cool_since := advice_state.cool_since or air.at) < settling_seconds(state):
        return replace(advice_state, cool_since=cool_since)
    return replace(_amended(advice_state, ended_at=moment(air.at)), cool_since=None)


def _is_cool_again(state: ZoneState, air: Air, incident: Incident) -> bool:
    """The racks' inlets are back where they were, or at least all have their margin."""
    concerned = state.physics.in_racks(incident.racks)
    # Racks that were switched off or taken away will never report that they have cooled.
    if air.is_down[concerned].all():
        concerned = np.ones_like(concerned)
    reporting = concerned & ~np.isnan(air.inlet_celsius)
    if not reporting.any():
        return False
    inlets = air.inlet_celsius[reporting]
    has_margin = inlets <= state.redline_celsius[reporting] - state.policy.margin_kelvin
    is_back = inlets.mean() <= incident.inlets_before_celsius + _RECOVERED_KELVIN
    return bool(is_back or has_margin.all())


def _is_masked(state: ZoneState, advice_state: AdviceState, incident: Incident) -> bool:
    """The racks are still warmer than the rest, and only advice for colder air keeps them cool."""
    advice, fixed = advice_state.advice, fixed_celsius(state, advice_state.memory)
    rises = (
        each.rise_kelvin for r, each in advice_state.memory.racks.items() if r in incident.racks
    )
    is_lowered = advice is not None and fixed is not None and advice.supply_celsius < fixed
    return is_lowered and max(rises, default=0.0) >= _LEAST_SLOW_KELVIN


def _amended(advice_state: AdviceState, **facts: object) -> AdviceState:
    """With those facts in the open incident."""
    incidents = (
        each if each.ended_at else each.model_copy(update=facts)
        for each in advice_state.memory.incidents
    )
    return advice_state.remembering(incidents=tuple(incidents))


def _rack_rises(
    state: ZoneState, memory: Memory, kelvin: Floats, now: float
) -> dict[str, RackRise]:
    """What a restart must know of each rack. A silent rack keeps what was known."""
    rises, names = {}, (rack or "" for rack in state.physics.rack_names)
    inlets = _rack_inlets_celsius(state)
    for rack, rise, inlet in zip(names, kelvin.tolist(), inlets.tolist(), strict=True):
        before = memory.racks.get(rack)
        if not math.isnan(inlet):
            since = (before and before.since) or moment(now) if rise >= WARMING_KELVIN else None
            rises[rack] = RackRise(
                rise_kelvin=round(rise, 2), inlet_celsius=round(inlet, 2), since=since
            )
        elif before:
            rises[rack] = before
    return rises


def _remembered_rise(state: ZoneState, advice_state: AdviceState, air: Air) -> Floats:
    """For each inlet. The load of that time is unknown, so all of today's may have come since."""
    memory, racks = advice_state.memory, state.physics.rack
    kelvin, inlets = np.zeros(len(state.physics.rack_names)), _rack_inlets_celsius(state)
    explained = np.bincount(racks, most_from_load_kelvin(state)) / np.bincount(racks)
    if advice := advice_state.advice or memory.withdrawn_advice:
        explained += np.fmax(air.expected_celsius - advice.supply_celsius, 0.0)
    for number, rack in enumerate(state.physics.rack_names):
        if then := memory.racks.get(rack or ""):
            change = inlets[number] - then.inlet_celsius
            change = min(change, max(change - explained[number] - _NOISE_KELVIN, _NOISE_KELVIN))
            kelvin[number] = max(then.rise_kelvin + change, -_NOISE_KELVIN)
    return kelvin[racks]


def _warming_since(memory: Memory, racks: frozenset[str]) -> datetime | None:
    times = (each.since for rack, each in memory.racks.items() if rack in racks or not racks)
    return min(filter(None, times), default=None)


def _rack_inlets_celsius(state: ZoneState) -> Floats:
    """The mean reading of each rack. NaN without any."""
    rack, inlets = state.physics.rack, state.inlet_reading_celsius
    counts = np.bincount(rack, ~np.isnan(inlets))
    return np.bincount(rack, np.nan_to_num(inlets)) / np.where(counts > 0, counts, np.nan)


def _mean(celsius: Floats, chosen: Flags) -> float:
    return round(float(np.nanmean(celsius[chosen])), 1)
