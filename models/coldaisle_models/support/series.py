"""Arithmetic on [time, node] arrays with holes."""

import numpy as np

from coldaisle_models.support.arrays import Floats, Indexes


def known_mean(values: Floats, axis: int) -> Floats:
    """NaN where nothing is known, without the warning that NumPy gives for that."""
    count = (~np.isnan(values)).sum(axis=axis)
    return np.nansum(values, axis=axis) / np.where(count > 0, count, np.nan)


def known_median(values: Floats) -> Floats:
    """Over the nodes, for each time. NaN where nothing is known, and without a warning."""
    if not values.shape[1]:
        return np.full(len(values), np.nan)
    ordered, count = np.sort(values, axis=1), (~np.isnan(values)).sum(axis=1)
    steps = np.arange(len(values))
    return (ordered[steps, (count - 1) // 2] + ordered[steps, count // 2]) / 2


def held(values: Floats) -> Floats:
    """Fill each hole with the last value before it. Holes at the start stay."""
    steps = np.arange(len(values))[:, None]
    last_known = np.maximum.accumulate(steps * ~np.isnan(values), axis=0)
    return np.take_along_axis(values, last_known, axis=0)


def equal_runs(values: Floats) -> tuple[Indexes, Indexes, Indexes]:
    """The first step, the last step and the count of each run of equal values, across holes."""
    steps = np.flatnonzero(~np.isnan(values))
    starts = np.flatnonzero(np.diff(values[steps], prepend=np.nan) != 0)
    counts = np.diff(starts, append=len(steps))
    return steps[starts], steps[starts + counts - 1], counts


def lagged(times: Floats, values: Floats, lag_seconds: float) -> Floats:
    """Follow values without holes with a first-order lag, starting settled."""
    felt = values.astype(float)
    for step, remaining in enumerate(np.exp(-np.diff(times) / lag_seconds), start=1):
        felt[step] += remaining * (felt[step - 1] - felt[step])
    return felt


def weekly_cycles(times: Floats) -> Floats:
    """The day's first two harmonics and the weekend, [term, time]."""
    days = times / 86_400
    turns = 2 * np.pi * np.array([days, 2 * days])
    # 1970 began on a Thursday.
    is_weekend = (days + 3) % 7 >= 5
    return np.array([*np.sin(turns), *np.cos(turns), 2.0 * is_weekend])
