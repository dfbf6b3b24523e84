"""Servers that are switched off, as their readings show them.

The BMC of such a server may go on reporting a few watts of standby. With the fans still, its inlet
sensor then reads the air inside the case, which is warmer than the aisle's.
"""

from dataclasses import replace

import numpy as np

from coldaisle_models.hall.history import History
from coldaisle_models.hall.readings import INTERNAL_FIELDS, USAGE_FIELDS
from coldaisle_models.support.arrays import Flags, Floats
from coldaisle_models.support.series import held, known_median

STANDBY_SHARE = 0.03
"""Of full power, where it is not metered."""

MOST_STANDBY_SHARE = 0.4
"""Of idle power. No running server draws so little."""

_IDLE_UTILIZATION = 0.05
_LEAST_SILENT_SECONDS = 600.0
_LEAST_CASE_KELVIN = 1.5
"""More than a sensor of whole degrees moves by for no cause."""
_CLEARING_SECONDS = 300.0
"""How long the fans take to clear the case after a start."""


def stopped_steps(history: History) -> Flags:
    """When each server was off, [time, node]: it drew standby, or it was idle and fell silent."""
    cpu, watts = history.column("cpu_utilization"), history.column("power_watts")
    inlets = history.column("inlet_celsius")
    usual, has_no_load = known_median(inlets), ~(cpu > 0)
    stopped = np.zeros(cpu.shape, bool)
    is_server = np.array([location.cpus is not None for location in history.locations])
    for node in np.flatnonzero(is_server & has_no_load.any(axis=0) & ~has_no_load.all(axis=0)):
        stopped[:, node] = _on_standby(cpu[:, node], watts[:, node])
        stopped[:, node] |= _silent_after_idling(
            history.times, cpu[:, node], watts[:, node], inlets[:, node] - usual
        )
    # When no server reports, it is the monitoring that has stopped.
    return stopped & ~np.isnan(cpu).all(axis=1, keepdims=True)


def with_standby(history: History, watts: Floats) -> Floats:
    """Each node's power [time, node], with that of standby while it was off."""
    stopped = stopped_steps(history)
    if not stopped.any():
        return watts
    meters = history.column("power_watts")
    unmetered = STANDBY_SHARE * np.fmax.reduce(watts)
    return np.where(stopped, np.where(np.isnan(meters), unmetered, meters), watts)


def without_stopped_readings(history: History) -> History:
    """Without what says nothing of a running server or of the aisle. The meters stay."""
    stopped = stopped_steps(history)
    if not stopped.any():
        return history
    times = history.times[:, None]
    is_clearing = times - held(np.where(stopped, times, np.nan)) <= _CLEARING_SECONDS
    is_clearing &= np.logical_or.accumulate(stopped)
    unknown = dict.fromkeys(USAGE_FIELDS + INTERNAL_FIELDS, stopped) | {
        "inlet_celsius": is_clearing
    }
    columns = {
        field: np.where(unknown[field], np.nan, values) if field in unknown else values
        for field, values in history.columns.items()
    }
    return replace(history, columns=columns)


def _on_standby(cpu: Floats, watts: Floats) -> Flags:
    running = watts[(cpu > 0) & ~np.isnan(watts)]
    if not len(running):
        return np.zeros(len(cpu), bool)
    surely = ~(cpu > 0) & (watts < MOST_STANDBY_SHARE * np.quantile(running, 0.25))
    if not surely.any():
        return surely
    # The last CPU reading outlives its node by minutes, so the meter marks the edges.
    return surely | (watts < 1.5 * known_median(watts[None, surely])[0])


def _silent_after_idling(times: Floats, cpu: Floats, watts: Floats, inlet_kelvin: Floats) -> Flags:
    """An exporter can fail by itself, so the inlet sensor, or else the meter, must bear it out.

    `inlet_kelvin` is over the zone's usual inlet.
    """
    is_silent = np.isnan(cpu) & np.isnan(watts)
    steps = np.arange(len(times))
    before = np.maximum.accumulate(np.where(is_silent, 0, steps))
    after = np.minimum.accumulate(np.where(is_silent, steps[-1], steps)[::-1])[::-1]
    lasts = times[after] - times[before] > _LEAST_SILENT_SECONDS
    is_changed = ~(inlet_kelvin < inlet_kelvin[before] + _LEAST_CASE_KELVIN)
    agrees = np.where(np.isnan(inlet_kelvin[before]), ~np.isnan(watts[before]), is_changed)
    agrees_mostly = np.bincount(before, is_silent * (agrees - 0.5))[before] > 0
    return is_silent & lasts & (cpu[before] <= _IDLE_UTILIZATION) & agrees_mostly
