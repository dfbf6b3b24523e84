"""Whether the air still behaves as a model says, and since when it does not.

What all inlets do together is not drift: that is the cooling, which placement cannot steer.
"""

from dataclasses import dataclass

import numpy as np

from coldaisle_models.bundle.runtime import InletModel, ZoneModel
from coldaisle_models.hall.history import History
from coldaisle_models.hall.stopped import without_stopped_readings
from coldaisle_models.physics.forecast import from_load
from coldaisle_models.physics.mixing import Mixing, with_mixed_supply
from coldaisle_models.physics.own_watts import own_watts
from coldaisle_models.support.arrays import Flags, Floats
from coldaisle_models.support.series import known_mean

_SPELL_SECONDS = 1200.0
_SPELLS = 3
"""A departure counts when it lasts through this many spells, so an open door is no drift."""

WINDOW_SECONDS = 2 * _SPELLS * _SPELL_SECONDS
"""The history that a check needs. The earlier half lets the model's air settle."""

_LEAST_TOLERANCE_KELVIN = 1.0
"""Whole-degree sensors can be half of this off for hours."""
_WANDERS_TOLERATED = 2.0
_WANDER_QUANTILE = 0.98
_MODEL_ERROR_SHARE = 0.2
"""Of what the model says that unusual load does to an inlet."""

_RACK_SHARE = 0.25
_LONE_TOLERANCES = 2.0
"""In a real hall some inlet is always a little off. So it must be this far off, unless that share
of its rack is off with it."""

_LEAST_INLETS = 3


@dataclass(frozen=True)
class Drift:
    kelvin: float
    """How far the inlet reads above the model."""
    since: float


@dataclass(frozen=True)
class DriftCheck:
    """How a model compares with the latest readings. Inlets with too few are left out."""

    error_kelvin: dict[str, float]
    drifted: dict[str, Drift]


def check_fit(model: ZoneModel, history: History) -> DriftCheck:
    """`history` may have other nodes than the model."""
    if model.inlet is None or "inlet_celsius" not in history.columns:
        return DriftCheck({}, {})
    history = history.of(model.manifest.locations)
    history = without_stopped_readings(history)
    history = with_mixed_supply(history, Mixing.of(model.manifest, history.locations))
    departures, swings = _departures(model.inlet, history, own_watts(history, model.power))
    spells = _spell_means(history, departures)[-_SPELLS:]
    if len(spells) < _SPELLS:
        return DriftCheck({}, {})

    wander = np.array(model.inlet.manifest.wander_kelvin or 0.0)
    tolerance = np.maximum(_WANDERS_TOLERATED * wander, _LEAST_TOLERANCE_KELVIN)
    tolerance = tolerance + _MODEL_ERROR_SHARE * _spell_means(history, swings)[-_SPELLS:].mean(0)
    lasting, error = _lasting(spells)[0], np.abs(spells).mean(axis=0)
    names = [location.node for location in history.locations]
    drifted = {}
    for node in np.flatnonzero(_have_drifted(history, np.abs(lasting) / tolerance)):
        since = history.times[_onset(departures[:, node], lasting[node])]
        drifted[names[node]] = Drift(float(spells[:, node].mean()), float(since))
    return DriftCheck(
        {names[n]: float(error[n]) for n in np.flatnonzero(~np.isnan(error))}, drifted
    )


def wander_kelvin(model: InletModel, history: History, watts: Floats) -> Floats:
    """The largest lasting departure that is ordinary for each inlet."""
    spells = _spell_means(history, _departures(model, history, watts)[0])
    if len(spells) < _SPELLS:
        return np.zeros(len(history.locations))
    return np.quantile(np.nan_to_num(np.abs(_lasting(spells))), _WANDER_QUANTILE, axis=0)


def _departures(model: InletModel, history: History, watts: Floats) -> tuple[Floats, Floats]:
    """How far each inlet reads above the model, and how far the model has it from its usual.

    Both are [time, node], and against the zone's middle inlet.
    """
    modelled = from_load(model, history, watts)
    errors = history.columns["inlet_celsius"] - modelled
    swings = modelled - model.rise_kelvin(model.typical_watts[None])
    load_is_known = 2 * (~np.isnan(watts)).sum(axis=1) >= np.count_nonzero(model.typical_watts)
    usable = load_is_known & ((~np.isnan(errors)).sum(axis=1) >= _LEAST_INLETS)
    for values in (errors, swings):
        values[usable] -= np.nanmedian(values[usable], axis=1, keepdims=True)
        values[~usable] = np.nan
    return errors, np.abs(swings)


def _spell_means(history: History, values: Floats) -> Floats:
    """[spell, node]. The last spell ends with the history, and those without a step are absent."""
    spell = (history.times[-1] - history.times) // _SPELL_SECONDS
    parts = np.split(values, np.flatnonzero(np.diff(spell)) + 1)
    return np.array([known_mean(part, axis=0) for part in parts])


def _lasting(spells: Floats) -> Floats:
    """For each run of spells, the departure that all of them reach on the same side."""
    runs = np.lib.stride_tricks.sliding_window_view(spells, _SPELLS, axis=0)
    return runs.min(axis=2).clip(min=0) + runs.max(axis=2).clip(max=0)


def _have_drifted(history: History, tolerances: Floats) -> Flags:
    """`tolerances` is how far each inlet is off, and NaN where that is unknown."""
    rack = history.racks
    off, known = np.bincount(rack, tolerances > 1), np.bincount(rack, ~np.isnan(tolerances))
    return tolerances > np.where(off >= _RACK_SHARE * known, 1, _LONE_TOLERANCES)[rack]


def _onset(departures: Floats, kelvin: float) -> int:
    """The step from which departures are, in sum, nearer to `kelvin` than to 0."""
    evidence = np.nan_to_num(departures / kelvin - 0.5)
    return int(evidence[::-1].cumsum()[::-1].argmax())
