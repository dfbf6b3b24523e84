"""Which cooling unit has failed: its air has left its usual, while another's has not.

A sensor can fail too, so a unit's reading opens no incident until some inlets bear it out.
"""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from coldaisle_models.advice.advice_state import AdviceState, fixed_celsius
from coldaisle_models.advice.records import Incident, UnitAir
from coldaisle_models.physics.zone import ZonePhysics
from coldaisle_models.state.zone import ZoneState
from coldaisle_models.support.arrays import Flags
from coldaisle_models.support.schema import moment

_WARM_KELVIN = 2.0
_SWINGS = 3.0
"""A compressor that cycles swings its air widely, so a rise must also be this many of those."""
_USUAL_SECONDS = 86_400.0
_LEAST_WATCH_SECONDS = 3600.0
_LATELY_SECONDS = 1800.0


class Suspects(NamedTuple):
    warm: tuple[str, ...] = ()
    silent: tuple[str, ...] = ()
    """Those whose air has just stopped being read, as when their fans stop, while none is warm."""
    is_clear: bool = False
    """One is far warmer than it has been seen to be."""


def watch_units(state: ZoneState, advice_state: AdviceState) -> tuple[AdviceState, Suspects]:
    air, known, readings = advice_state.air, advice_state.memory.units, state.unit_supply_celsius
    assert air is not None
    if len(readings) < 2 and not known:
        return advice_state, Suspects()
    now = air.at
    fixed = fixed_celsius(state, advice_state.memory) or math.nan
    moved = advice_state.units.felt_kelvin if advice_state.units else {}
    common = float(np.nan_to_num(air.expected_celsius - fixed))
    unmoved = {unit: celsius - moved.get(unit, common) for unit, celsius in readings.items()}
    rises = {unit: unmoved[unit] - known[unit].usual_celsius for unit in unmoved.keys() & known}
    suspects = _suspects(known, rises, now)

    units = {u: a for u, a in known.items() if now - a.read_at.timestamp() < _USUAL_SECONDS}
    is_unusual = bool(advice_state.memory.open_incident)
    for unit, celsius in readings.items():
        units[unit] = _including(units.get(unit), celsius, unmoved[unit], now, is_unusual)
    return advice_state.remembering(units=units), suspects


def failed_units(state: ZoneState, suspects: Suspects, incident: Incident) -> tuple[str, ...]:
    """Those that the incident has named, and the suspects that can account for it."""
    named = {*incident.units, *suspects.warm}
    mixing, concerned = state.physics.mixing, state.physics.in_racks(incident.racks)
    for unit in suspects.silent if not named else ():
        served = mixing.served_by([unit]) if mixing else None
        if served is None or served[concerned].mean() >= served.mean():
            named.add(unit)
    return tuple(sorted(named))


def starved_inlets(physics: ZonePhysics, incident: Incident) -> Flags | None:
    """Those that the incident's units serve. Without known shares, they are its racks'."""
    if not incident.units:
        return None
    served = physics.mixing.served_by(incident.units) if physics.mixing else None
    return physics.in_racks(incident.racks) if served is None else served


def _suspects(known: Mapping[str, UnitAir], rises: Mapping[str, float], now: float) -> Suspects:
    if not rises:
        return Suspects()
    least = max(min(rises.values()), 0.0)
    over = {
        unit: rise - least - max(_WARM_KELVIN, _SWINGS * known[unit].swing_kelvin)
        for unit, rise in rises.items()
    }
    if warm := tuple(unit for unit, kelvin in over.items() if kelvin >= 0):
        watched = (now - known[unit].watched_since.timestamp() for unit in warm)
        return Suspects(warm, is_clear=max(watched) >= _LEAST_WATCH_SECONDS)
    lately = (u for u, air in known.items() if now - air.read_at.timestamp() < _LATELY_SECONDS)
    return Suspects(silent=tuple(u for u in lately if u not in rises and least < _WARM_KELVIN))


def _including(
    before: UnitAir | None, celsius: float, unmoved_celsius: float, now: float, is_unusual: bool
) -> UnitAir:
    at = moment(now)
    if before is None:
        return UnitAir(
            supply_celsius=celsius, read_at=at, watched_since=at, usual_celsius=unmoved_celsius
        )
    seconds = min(max(at.timestamp() - before.read_at.timestamp(), 0.0), _LATELY_SECONDS)
    span = min(max(now - before.watched_since.timestamp(), _LEAST_WATCH_SECONDS), _USUAL_SECONDS)
    weight, kelvin = (not is_unusual) * seconds / span, unmoved_celsius - before.usual_celsius
    return UnitAir(
        supply_celsius=celsius,
        read_at=at,
        watched_since=before.watched_since,
        usual_celsius=before.usual_celsius + weight * kelvin,
        swing_kelvin=before.swing_kelvin + weight * (abs(kelvin) - before.swing_kelvin),
    )
