"""Inlets from load and earlier readings: where an inlet was, plus what has changed since."""

import numpy as np

from coldaisle_models.bundle.runtime import InletModel
from coldaisle_models.hall.history import History
from coldaisle_models.support.arrays import Floats
from coldaisle_models.support.series import held, known_mean, lagged

_SMOOTHING_SECONDS = 3600.0
"""How long readings are averaged to see through their rounding."""

_FORGETTING_SECONDS = 6 * 3600.0
"""How long an inlet without readings takes to return to what the model says."""

_RECENT_SECONDS = 3600.0
_CLEAR_CHANGE_KELVIN = 0.7
"""A whole-degree sensor mostly repeats itself, so its recent reading stands until the estimate is
this far from it. The forecast then moves in whole degrees too."""


def forecast_inlets(
    model: InletModel | None, history: History, watts: Floats, ahead_seconds: float = 0.0
) -> Floats:
    """Each inlet at each step, [time, node], from the load and supply air up to that step, and
    from inlet readings that are older than it by `ahead_seconds` or more."""
    readings = history.column("inlet_celsius")
    supply = held(_supply(history))
    modelled = np.full(readings.shape, np.nan)
    if model is not None:
        modelled = from_load(model, history, watts)
    learned = ~np.isnan(modelled)
    modelled = np.where(learned, modelled, _from_start(supply))

    common, own, read_at = (
        earlier(history, each, ahead_seconds) for each in _departures(history, readings - modelled)
    )
    age = history.times[:, None] - read_at
    own *= np.where(learned, _remembered(age), 1.0)
    if model is not None and model.manifest.supply_gain and supply_celsius(history) is not None:
        freshest = np.fmin.reduce(age, axis=1, keepdims=True)
        common = common * np.where(learned, _remembered(freshest), 1.0)
    estimate = modelled + np.nan_to_num(common) + np.where(learned, np.nan_to_num(own), own)

    last = earlier(history, held(readings), ahead_seconds)
    is_whole = ~np.logical_or.accumulate(last % 1 > 0) & (age <= _RECENT_SECONDS)
    whole = np.where(np.abs(estimate - last) < _CLEAR_CHANGE_KELVIN, last, estimate.round())
    return np.where(is_whole, whole, estimate)


def _remembered(age_seconds: Floats) -> Floats:
    return np.exp(-np.square(age_seconds / _FORGETTING_SECONDS))


def earlier(history: History, values: Floats, ahead_seconds: float) -> Floats:
    """For each step, the newest earlier row that is at least `ahead_seconds` old."""
    cutoffs = history.times - max(ahead_seconds, history.step_seconds) + history.step_seconds / 4
    rows = np.searchsorted(history.times, cutoffs) - 1
    return np.where(rows[:, None] >= 0, values[rows], np.nan)


def supply_celsius(history: History) -> Floats | None:
    """[time, node]: the node's own figure, else the zone's. None if it is mostly unmeasured."""
    supply = _supply(history)
    return supply if np.isnan(supply).mean() < 0.5 else None


def from_load(model: InletModel, history: History, watts: Floats) -> Floats:
    """Each inlet, [time, node], as the model alone has it."""
    manifest, supply = model.manifest, held(_supply(history))
    known = held(watts)
    known = np.where(np.isnan(known), model.typical_watts, known)
    rise = model.rise_kelvin(lagged(history.times, known, manifest.lag_seconds))
    usual = manifest.typical_supply_celsius
    if usual is None:
        return rise + supply
    if manifest.supply_gain is None:
        return rise + usual + _from_start(supply)
    swing = np.nan_to_num(supply - usual)
    late = lagged(history.times, swing, manifest.lag_seconds) - swing
    return rise + usual + swing * manifest.supply_gain + late * manifest.supply_lag_share


def _from_start(supply: Floats) -> Floats:
    """The change since the first known value."""
    first = np.take_along_axis(supply, np.isnan(supply).argmin(axis=0)[None], axis=0)
    return np.nan_to_num(supply - first)


def _departures(history: History, errors: Floats) -> tuple[Floats, Floats, Floats]:
    """After each step: how far all inlets are above the model, how much further each one is, and
    when it was last read."""
    read_at = held(np.where(np.isnan(errors), np.nan, history.times[:, None]))
    commons, owns = np.zeros((len(errors), 1)), np.zeros(errors.shape)
    common, own = 0.0, np.full(errors.shape[1], np.nan)
    since = history.times[:, None] - np.vstack([read_at[:1], read_at[:-1]])
    kept = np.exp(-since / _SMOOTHING_SECONDS)
    for step, error in enumerate(errors):
        surprise = error - common - own
        seen_before = ~np.isnan(surprise)
        if seen_before.any():
            common += surprise[seen_before].mean()
        news = error - common
        own = np.where(seen_before, news + kept[step] * (own - news), np.fmax(own, news))
        commons[step], owns[step] = common, own
    return commons, owns, read_at


def _supply(history: History) -> Floats:
    own = history.column("supply_celsius")
    return np.where(np.isnan(own), known_mean(own, axis=1)[:, None], own)
