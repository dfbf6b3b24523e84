"""How far the supply air has moved since each reading.

An inlet follows the supply air degree for degree. So a reading from before the air was raised
would be higher today, and headroom that has been used is not offered again.

A raise counts at once, and colder air once it has held for a day. Ordinary swings and past cooling
faults adjust nothing. Without a supply reading, a raise of 1 K or more shows after about two hours,
and colder air is not credited.
"""

import math

import numpy as np
from scipy.ndimage import grey_opening, maximum_filter1d, median_filter

from coldaisle_models.hall.history import History
from coldaisle_models.physics.own_watts import own_watts
from coldaisle_models.support.arrays import Floats
from coldaisle_models.support.groups import grouped
from coldaisle_models.support.series import held, known_mean
from coldaisle_models.training.energy.regression import hourly
from coldaisle_models.training.energy.set_points import was_varied

_SMOOTHING_SECONDS = 900.0
_SETTLING_SECONDS = 1800.0
"""Inlets still show warmer air for this long after it has gone."""
_LASTING_SECONDS = 86_400.0
"""Air that was warmer for less than this was a fault or the weather, and can come back."""
_NOISE_KELVIN = 0.35
_STEP_MOVES = 4.0
"""A move of this many times the median one, within the settling time, is a step."""
_SURE_STEP_KELVIN = 1.5
_SWING_DEVIATIONS = 2.5
"""An ordinary swing stays within this many median deviations."""

_COOLEST_SHARE = 0.25
_INFERRED_SECONDS = 3 * 3600.0
_INFERRED_KELVIN = 1.0
"""The coolest inlets also follow the load. Their rise must be this large, and last that long."""


def supply_change_kelvin(history: History) -> Floats:
    """[time, node]: today's supply air minus that of the time. 0 where the change is not clear."""
    shape = len(history.times), len(history.locations)
    if "supply_celsius" not in history.columns:
        return np.broadcast_to(_inferred_raise(history)[:, None], shape)
    supply, change = history.columns["supply_celsius"], np.full(shape, np.nan)
    reporting = np.flatnonzero(~np.isnan(supply).all(axis=0))
    is_varied = _was_varied(history)
    for nodes in grouped(reporting, lambda node: hash(supply[:, node].tobytes())).values():
        level = _level(_smooth(supply[:, nodes[0]], history), history)
        change[:, nodes] = _measured_change(level, history, is_varied=is_varied)[:, None]
    # A sensor that fell silent may have missed the change, so it is not asked.
    recent = supply[-_steps(_SETTLING_SECONDS, history) :]
    current = ~np.isnan(recent).all(axis=0)
    if not current.any():
        current = ~np.isnan(change[0])
    return np.where(current, change, change[:, current].max(axis=1, keepdims=True))


def _was_varied(history: History) -> bool:
    times, supply = hourly(history.times, history.zone_series("supply_celsius"))
    watts = hourly(history.times, own_watts(history, None))[1]
    return was_varied(times, np.nansum(watts, axis=1), supply)


def _level(celsius: Floats, history: History) -> Floats:
    """The supply air without its ordinary swing: its steps, plus the daily median of the rest."""
    lag = _steps(_SETTLING_SECONDS, history)
    if len(celsius) <= 2 * lag:
        return celsius
    moves = np.abs(celsius[lag:] - celsius[:-lag])
    is_step = moves > np.clip(_STEP_MOVES * np.median(moves), _NOISE_KELVIN, _SURE_STEP_KELVIN)
    in_step = np.convolve(is_step, np.ones(lag)) > 0
    steps = np.r_[0.0, np.cumsum(np.diff(celsius) * in_step)]
    half = min(_steps(_LASTING_SECONDS, history), len(celsius) - 1) // 2
    whole_days = median_filter(celsius - steps, 2 * half + 1)[half : len(celsius) - half]
    level = steps + np.pad(whole_days, half, mode="edge")
    # Air that is further from that than it usually gets has moved, however slowly.
    swing = _SWING_DEVIATIONS * np.median(np.abs(celsius - level))
    return level.clip(celsius - swing, celsius + swing)


def _measured_change(celsius: Floats, history: History, *, is_varied: bool) -> Floats:
    """A raise counts at once. So does colder air where the set point `is_varied` on purpose, and
    elsewhere once it has held for a day."""
    raised = celsius[-1] - _warmest_before(celsius, _steps(_SETTLING_SECONDS, history))
    day = _steps(_LASTING_SECONDS, history)
    lowered = celsius[-day:].max() - grey_opening(celsius, size=min(day, len(celsius)) | 1)
    change = raised if is_varied else raised.clip(min=0) + lowered.clip(max=0)
    return np.where(np.abs(change) > _NOISE_KELVIN, change, 0.0).round(1)


def _inferred_raise(history: History) -> Floats:
    """Without a supply sensor, the coolest inlets show a raise: they take in the least exhaust."""
    inlets, steps = history.column("inlet_celsius"), _steps(_INFERRED_SECONDS, history)
    usual = known_mean(inlets, axis=0)
    if len(inlets) <= steps or np.isnan(usual).all():
        return np.zeros(len(inlets))
    coolest = usual <= np.nanquantile(usual, _COOLEST_SHARE)
    common = _smooth(known_mean(inlets[:, coolest] - usual[coolest], axis=1), history)
    # Against the warmest of the day before, so that a daily swing is not taken for a raise.
    raised = np.median(common[-steps:]) - _warmest_before(common, _steps(_LASTING_SECONDS, history))
    return np.where(raised >= _INFERRED_KELVIN, raised, 0.0).round(1)


def _smooth(celsius: Floats, history: History) -> Floats:
    """A running median, which removes glitches and keeps steps sharp. Holes are filled."""
    known = held(celsius[:, None])[:, 0]
    known = np.where(np.isnan(known), known[~np.isnan(known)][0], known)
    size = min(max(_steps(_SMOOTHING_SECONDS, history), 3), len(known)) | 1
    return median_filter(known, size, mode="mirror")


def _warmest_before(celsius: Floats, steps: int) -> Floats:
    size = min(steps, len(celsius)) | 1
    return maximum_filter1d(celsius, size, mode="nearest", origin=size // 2)


def _steps(seconds: float, history: History) -> int:
    return math.ceil(seconds / history.step_seconds)
