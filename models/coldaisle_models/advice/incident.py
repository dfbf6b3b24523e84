"""Whether cooling has failed: most inlets rise together, beyond what load and set points explain.

The supply sensor has no say. It reads the same for a failed unit as for a raised set point, and
many zones have none.
"""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from coldaisle_models.advice.records import Incident
from coldaisle_models.advice.standing import Standing, settling_seconds
from coldaisle_models.advice.trail import LEAST_INLETS, TRAIL_SECONDS, Sample, Trail
from coldaisle_models.arrays import Floats
from coldaisle_models.errors import TooLittleDataError
from coldaisle_models.history import History
from coldaisle_models.placement.state import ZoneState
from coldaisle_models.schema import moment

ALARM_KELVIN = 2.0
_RECOVERED_KELVIN = 1.0
_INCIDENTS_KEPT = 20

_MODEL_ERROR_SHARE = 0.3
_UNMODELLED_FULL_LOAD_KELVIN = 10.0
"""The most that full load is taken to add to a typical inlet, where that has not been learned."""


def watch_for_failure(state: ZoneState, standing: Standing, now: float) -> Standing:
    """Open an incident at once, and close it when all has been well for a settling time."""
    incidents, incident = standing.memory.incidents, standing.memory.open_incident
    before_celsius = _inlets_before_failure(state, standing.trail) if standing.trail else None
    if incident is None:
        if before_celsius is None:
            return standing
        opened = Incident(started_at=moment(now), inlets_before_celsius=round(before_celsius, 1))
        return standing.remembering(incidents=(*incidents, opened)[-_INCIDENTS_KEPT:])
    if before_celsius is not None or not _is_cool_again(state, incident):
        return replace(standing, cool_since=None)
    if now - (cool_since := standing.cool_since or now) < settling_seconds(state):
        return replace(standing, cool_since=cool_since)
    closed = incident.model_copy(update={"ended_at": moment(now)})
    incidents = tuple(closed if each is incident else each for each in incidents)
    return replace(standing.remembering(incidents=incidents), cool_since=None)


def _inlets_before_failure(state: ZoneState, trail: Trail) -> float | None:
    """The mean inlet before the air warmed, or None if there is no sign of a failure."""
    usual = _usual(trail)
    if usual is None:
        return None
    latest = trail.latest
    rise = latest.inlet_celsius - usual.inlet_celsius - _from_load(state, usual, latest)
    rise = np.sort(rise[~np.isnan(rise)]) - (latest.raised_kelvin - usual.arrived_kelvin)
    if len(rise) < LEAST_INLETS:
        return None
    # A median would keep the sensors' whole degrees, and a mean would follow one hot rack.
    cut = max(1, len(rise) // 4)
    most_have_risen = rise[(len(rise) - 1) // 2] >= ALARM_KELVIN / 2
    if most_have_risen and rise[cut:-cut].mean() >= ALARM_KELVIN:
        return float(np.nanmean(usual.inlet_celsius))
    return None


def _is_cool_again(state: ZoneState, incident: Incident) -> bool:
    """The inlets are back where they were, or at least all have their margin."""
    reporting = ~np.isnan(state.inlet_reading_celsius)
    if not reporting.any():
        return False
    inlets = state.inlet_reading_celsius[reporting]
    has_margin = inlets <= state.redline_celsius[reporting] - state.policy.margin_kelvin
    is_back = inlets.mean() <= incident.inlets_before_celsius + _RECOVERED_KELVIN
    return bool(is_back or has_margin.all())


def without_incidents(history: History, incidents: Iterable[Incident]) -> History:
    """Also leaves out the time before each, in which the air may already have been warming."""
    kept = np.ones(len(history.times), bool)
    for incident in incidents:
        end = incident.ended_at.timestamp() if incident.ended_at else np.inf
        start = incident.started_at.timestamp() - TRAIL_SECONDS
        kept &= (history.times < start) | (history.times > end)
    if not kept.any():
        raise TooLittleDataError("Every reading is from a cooling incident.")
    return history.during(kept)


def _usual(trail: Trail) -> Sample | None:
    """The sample with the middle drift. The coolest would make an alarm of a unit that cycles."""
    seen = [each for each in trail.samples[:-1] if each.can_show_a_failure]
    seen.sort(key=lambda each: each.drift_kelvin)
    return seen[(len(seen) - 1) // 2] if seen else None


def _from_load(state: ZoneState, before: Sample, after: Sample) -> Floats:
    """The most that load can have added to each inlet. Load that fell explains nothing."""
    response, more_watts = state.response, after.felt_watts - before.felt_watts
    if response.inlet:
        return (1 + _MODEL_ERROR_SHARE) * np.maximum(response.heat.warming_kelvin(more_watts), 0.0)
    span_watts = max(state.span_watts.sum(), 1.0)
    kelvin = _UNMODELLED_FULL_LOAD_KELVIN * max(more_watts.sum(), 0.0) / span_watts
    return np.full(len(more_watts), kelvin)
