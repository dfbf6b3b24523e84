"""A zone's power, work and weather, hour by hour."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from coldaisle_models.assessment.corrections.cooling_meters import SAME_METER_SHARE, STRAY_SHARE
from coldaisle_models.assessment.corrections.nodes import NodeRecords, node_records
from coldaisle_models.assessment.corrections.silence import Silence, silences
from coldaisle_models.hall.history import History
from coldaisle_models.hall.meters import FROZEN_READINGS
from coldaisle_models.support.arrays import Floats
from coldaisle_models.support.series import equal_runs, known_mean
from coldaisle_models.verification.sizes import learn_sizes

HOUR_SECONDS = 3600.0
BASELINE_SECONDS = 14 * 24 * HOUR_SECONDS
"""The usual length of a baseline."""

FIELDS = (
    "power_watts",
    "cpu_utilization",
    "gpu_utilization",
    "inlet_celsius",
    "cooling_watts",
    "outdoor_celsius",
)
"""Those of a history that are read."""

HOUR = np.dtype(
    [
        (name, float)
        for name in (
            "start",
            "seconds",
            "server_watts",
            # The part of that which meters showed, and how far the rest may be too high or too low.
            "metered_watts",
            "excess_watts",
            "missed_watts",
            "cooling_watts",
            "busy_cores",
            "busy_gpus",
            # The share of the running nodes whose load was read.
            "share_with_load",
            "outdoor_celsius",
            "inlet_celsius",
            # The servers that the zone has, on or off, and what they would all draw if idle.
            "installed_cpus",
            "idle_watts",
        )
    ]
)
Hours = NDArray[np.void]
"""Rows of `HOUR` in time order: means over an hour, or over one step where that is longer."""

_STANDBY_SHARE = 0.02
"""Of full power, where no meter shows it. The truth is between none and twice that."""
_CURVE_ERROR_SHARE = 0.25
"""Of the idle power of a node that never had a meter."""
_LEAST_HEARD_SHARE = 0.5
_FROZEN_COOLING_SECONDS = 12 * HOUR_SECONDS
_CLEAR_HEAT_CHANGE = 0.1
_LONGEST_WEATHER_GAP_SECONDS = 6 * HOUR_SECONDS


@dataclass(frozen=True)
class Totals:
    hours: Hours
    nodes: Mapping[str, tuple[str, ...]]
    """Those that needed an assumption: `unmetered`, `off`, `unexplained` and `absent`."""
    unsized_watts: tuple[float, float] = (0.0, 0.0)
    """How much lower and higher the servers' saving may be, as their sizes are only learned."""


def hourly_totals(
    history: History,
    changed_at: float,
    *,
    is_whole: bool = True,
    stopped: Collection[str] = (),
) -> Totals:
    """An hour starts at `changed_at`. Steps at which most nodes are silent are left out.

    A history that is not `is_whole` is a window on a longer one, and lists only servers. `stopped`
    names the nodes that are known to be off at its end.
    """
    names = np.array([each.node for each in history.locations])
    nodes = node_records(history, are_servers=not is_whole)
    silence = silences(history, nodes, changed_at if is_whole else None, np.isin(names, [*stopped]))
    is_heard = silence == Silence.NONE
    unheard = ((silence == Silence.HICCUP) | (silence == Silence.UNEXPLAINED)).sum(axis=1)
    kept = is_heard.sum(axis=1) >= np.maximum(
        _LEAST_HEARD_SHARE * (is_heard.sum(axis=1) + unheard), 1
    )
    unsized_watts = 0.0, 0.0
    if is_whole:
        loads = [each[kept] for each in _loads(nodes, silence)]
        heard = replace(history, times=history.times[kept], columns={})
        nodes, unsized_watts = learn_sizes(heard, nodes, loads, changed_at)
    steps = _node_sums(nodes, silence)
    steps["cooling_watts"] = _cooling_watts(history, steps["server_watts"])
    steps["outdoor_celsius"] = _outdoor_celsius(history)
    running_inlets = np.where(nodes.is_off, np.nan, history.column("inlet_celsius"))
    steps["inlet_celsius"] = known_mean(running_inlets, axis=1)
    flagged = {
        "unmetered": is_heard & ~nodes.is_metered & nodes.curves.any(axis=0),
        "off": silence == Silence.OFF,
        "unexplained": silence == Silence.UNEXPLAINED,
        "absent": (silence == Silence.ABSENT) & is_heard.any(axis=0),
    }
    lasting = HOUR_SECONDS / history.step_seconds
    return Totals(
        _by_hour(
            history.times[kept],
            history.step_seconds,
            changed_at,
            {n: v[kept] for n, v in steps.items()},
        ),
        {
            kind: tuple(names[flags[kept].sum(axis=0) >= lasting].tolist())
            for kind, flags in flagged.items()
        },
        unsized_watts,
    )


def _loads(nodes: NodeRecords, silence: NDArray[np.int8]) -> tuple[Floats, Floats]:
    """Of CPUs and GPUs, [time, node]. A node that runs unseen is as busy as the others."""
    runs_unseen = (silence == Silence.UNEXPLAINED) | (silence == Silence.HICCUP)
    is_running = (silence == Silence.NONE) & ~nodes.is_off

    def with_unseen(load: Floats, sizes: Floats) -> Floats:
        busy = np.where(is_running, load, 0.0)
        usual = busy @ sizes / np.maximum(is_running @ sizes, 1e-9)
        return np.where(runs_unseen, usual[:, None] * (sizes > 0), busy)

    return with_unseen(nodes.cpu, nodes.cpus), with_unseen(nodes.gpu, nodes.gpus)


def _node_sums(nodes: NodeRecords, silence: NDArray[np.int8]) -> dict[str, Floats]:
    """[time] by field of `HOUR`."""
    is_unexplained, is_silently_off = silence == Silence.UNEXPLAINED, silence == Silence.OFF
    runs_unseen = is_unexplained | (silence == Silence.HICCUP)
    is_running = (silence == Silence.NONE) & ~nodes.is_off
    cpu, gpu = _loads(nodes, silence)
    watts = np.where(runs_unseen, nodes.watts_at(cpu, gpu), np.nan_to_num(nodes.watts))
    idle_watts = nodes.curves[0]
    standby_watts = _STANDBY_SHARE * nodes.curves[:2].sum(axis=0)
    is_installed = silence != Silence.ABSENT
    guessed_watts = is_silently_off @ standby_watts
    server_watts = watts.sum(axis=1) + guessed_watts
    unsure_watts = guessed_watts + is_silently_off @ (
        _CURVE_ERROR_SHARE * idle_watts * ~nodes.is_metered.any(axis=0)
    )
    return {
        "server_watts": server_watts,
        "metered_watts": np.sum(watts, axis=1, where=nodes.is_metered),
        "excess_watts": unsure_watts + is_unexplained @ idle_watts,
        # A BMC says 0 W for a host that is off, though it draws some itself.
        "missed_watts": unsure_watts + (nodes.watts == 0) @ (2 * standby_watts),
        "busy_cores": cpu @ nodes.cpus,
        "busy_gpus": gpu @ nodes.gpus,
        "share_with_load": _share_with_load(nodes, is_running),
        "installed_cpus": is_installed @ nodes.cpus,
        "idle_watts": is_installed @ (idle_watts * (nodes.cpus > 0)),
    }


def _share_with_load(nodes: NodeRecords, is_running: NDArray[np.bool_]) -> Floats:
    """Hosts are counted against meters, as a BMC may go by another name than its host."""
    hosts, meters = ((is_running & each).sum(axis=1) for each in (nodes.has_load, nodes.is_metered))
    # Where every node is off, the work is known to be none.
    return np.where(is_running.any(axis=1), hosts / np.maximum(np.maximum(hosts, meters), 1), 1.0)


def _cooling_watts(history: History, server_watts: Floats) -> Floats:
    """Without the readings that stood still for half a day while the servers' heat changed.

    If the nodes name different meters, they are of several zones, and none is the whole cooling.
    """
    watts = history.zone_series("cooling_watts")
    shares = known_mean(history.column("cooling_watts") / watts[:, None], axis=0)
    if (abs(shares - 1) > SAME_METER_SHARE).sum() > STRAY_SHARE * (~np.isnan(shares)).sum():
        return np.full(len(watts), np.nan)
    for first, last, readings in zip(*equal_runs(watts), strict=True):
        is_long = history.times[last] - history.times[first] >= _FROZEN_COOLING_SECONDS
        if is_long and readings >= FROZEN_READINGS:
            heat = server_watts[first : last + 1]
            if np.ptp(heat) > _CLEAR_HEAT_CHANGE * heat.mean():
                watts[first : last + 1] = np.nan
    return watts


def _outdoor_celsius(history: History) -> Floats:
    """Interpolated over short gaps, as a weather service reports less often than a meter."""
    celsius, times = history.zone_series("outdoor_celsius"), history.times
    known = times[~np.isnan(celsius)]
    if not len(known):
        return celsius
    around = np.searchsorted(known, times) + np.array([[-1], [0]])
    distance = abs(known[around.clip(0, len(known) - 1)] - times).min(axis=0)
    filled = np.interp(times, known, celsius[~np.isnan(celsius)])
    return np.where(distance <= _LONGEST_WEATHER_GAP_SECONDS / 2, filled, np.nan)


def _by_hour(
    times: Floats, step_seconds: float, changed_at: float, steps: Mapping[str, Floats]
) -> Hours:
    period = step_seconds * math.ceil(HOUR_SECONDS / step_seconds)
    numbers, hour = np.unique((times - changed_at) // period, return_inverse=True)
    hours = np.zeros(len(numbers), HOUR)
    if not len(numbers):
        return hours
    hours["start"] = changed_at + numbers * period
    hours["seconds"] = np.minimum(period, times[-1] + step_seconds - hours["start"])
    for name, values in steps.items():
        counts = np.bincount(hour, ~np.isnan(values))
        hours[name] = np.bincount(hour, np.nan_to_num(values)) / np.where(counts, counts, np.nan)
    return hours
