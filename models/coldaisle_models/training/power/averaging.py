"""Meters that report the average of the last minutes, as many BMCs do over Redfish.

Paired with the load of the moment, such readings would flatten the curve (regression dilution). So
each meter's window is found by least squares, and its nodes' inputs are averaged over the same.

Training allows for meters that average over up to 30 minutes. If one averages over more than five,
placement uses the node's power curve instead.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from coldaisle_models.support.arrays import Flags, Floats, Indexes
from coldaisle_models.support.series import equal_runs
from coldaisle_models.training.power.inputs import Inputs
from coldaisle_models.training.power.metering import Meter

_WINDOW_MINUTES = (*range(1, 21), 25, 30)
_PROMPT_SECONDS = 300.0
"""A longer average no longer says what its node draws now."""
_CLEARLY_BETTER = 0.9
"""The squared error with a window, as a share of that without."""
_MIN_READINGS = 60
_MAX_READINGS = 500
_LEAST_KNOWN_SHARE = 0.7
_WILD_SHARE = 0.03


class _Window(NamedTuple):
    seconds: float
    steps: int
    starts: Indexes
    """For each step, the first one in the window that ends with it."""


def paired_with_averages(
    times: Floats, step_seconds: float, inputs: Inputs, meters: Sequence[Meter]
) -> tuple[Inputs, list[Meter]]:
    """The inputs as each meter saw them, and the meters, of which the slow ones are marked."""
    sizes = sorted({1, *(max(1, round(60 * each / step_seconds)) for each in _WINDOW_MINUTES)})
    windows = [
        _Window(n * step_seconds, n, np.searchsorted(times, times - (n - 0.5) * step_seconds))
        for n in sizes
    ]
    drivers = [inputs.load]
    if "gpu_utilization" in inputs.names:
        drivers.append(inputs.columns[inputs.names.index("gpu_utilization")])

    paired, marked = inputs, list(meters)
    for number, meter in enumerate(meters):
        loads = np.stack([each[:, meter.nodes].mean(axis=1) for each in drivers], axis=1)
        window, ends = _best_window(meter.watts, loads, windows)
        if window.steps == 1:
            continue
        if paired is inputs:
            columns = tuple(column.copy() for column in inputs.columns)
            paired = replace(inputs, columns=columns, known=inputs.known.copy())
        for column, original in zip(paired.columns, inputs.columns, strict=True):
            column[:, meter.nodes] = _means(original[:, meter.nodes], [window], ends)[0]
        known = np.where(inputs.known[:, meter.nodes], 1.0, np.nan)
        paired.known[:, meter.nodes] = ~np.isnan(_means(known, [window], ends)[0])
        marked[number] = replace(meter, is_slow=window.seconds > _PROMPT_SECONDS)
    return paired, marked


def _best_window(
    watts: Floats, loads: Floats, windows: Sequence[_Window]
) -> tuple[_Window, Indexes]:
    """With the step at which the window ends for each reading. `loads` is [time, input].

    A BMC may repeat one average until the next is ready. That average ended when it first showed.
    """
    steps = np.arange(len(watts))
    firsts, _, readings = equal_runs(watts)
    ends = steps
    if np.median(readings) > 1:
        ends = firsts[(np.searchsorted(firsts, steps, side="right") - 1).clip(min=0)]
    loads = loads[:, ~np.isnan(loads).all(axis=0)]
    judged = np.flatnonzero(~np.isnan(watts))
    if len(judged) > _MAX_READINGS:  # At random, since every nth step could miss a periodic load.
        judged = np.random.default_rng(0).choice(judged, _MAX_READINGS, replace=False)
    # The first candidate is the load of the moment.
    candidates = np.concatenate([loads[None, judged], _means(loads, windows, ends[judged])])
    known: Flags = ~np.isnan(candidates).any(axis=(0, 2))
    if known.sum() < _MIN_READINGS or not loads.size:
        return windows[0], steps
    errors = _squared_errors(candidates[:, known], watts[judged][known])
    best = int(errors[1:].argmin())
    return (
        (windows[best], ends)
        if errors[1 + best] < _CLEARLY_BETTER * errors[0]
        else (windows[0], steps)
    )


def _means(values: Floats, windows: Sequence[_Window], ends: Indexes) -> Floats:
    """[time, column] to [window, end, column]. NaN where too little of the window is known."""
    totals, counts = (
        np.concatenate([np.zeros((1, values.shape[1])), each.cumsum(axis=0)])
        for each in (np.nan_to_num(values), ~np.isnan(values))
    )
    starts = np.array([window.starts[ends] for window in windows])
    count = counts[ends + 1] - counts[starts]
    enough = count >= _LEAST_KNOWN_SHARE * np.array([w.steps for w in windows])[:, None, None]
    return (totals[ends + 1] - totals[starts]) / np.where(enough, count, np.nan)


def _squared_errors(loads: Floats, watts: Floats) -> Floats:
    """Of the best line through each candidate's loads [candidate, reading, input]."""
    watts = watts.clip(*np.quantile(watts, [_WILD_SHARE, 1 - _WILD_SHARE]))
    watts, loads = watts - watts.mean(), loads - loads.mean(axis=1, keepdims=True)
    moments = watts @ loads
    slopes = np.linalg.solve(loads.mT @ loads + 1e-9 * np.eye(loads.shape[2]), moments[..., None])
    return watts @ watts - np.vecdot(moments, slopes[..., 0])
