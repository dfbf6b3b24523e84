"""What each node drew over a history, which is what heats the inlets."""

import numpy as np

from coldaisle_models.bundle.runtime import PowerModel
from coldaisle_models.hall.history import History
from coldaisle_models.hall.meters import watts_without_model
from coldaisle_models.hall.stopped import with_standby
from coldaisle_models.support.arrays import Floats

_STEPS_AT_ONCE = 128


def own_watts(history: History, power: PowerModel | None) -> Floats:
    """[time, node]: a node's trusted meter, else what its load should draw."""
    return with_standby(history, _running_watts(history, power))


def _running_watts(history: History, power: PowerModel | None) -> Floats:
    meters = history.column("power_watts")
    cpu = history.column("cpu_utilization")
    if power is None:
        return watts_without_model(history.locations, meters, cpu)

    watts = np.where(power.manifest.metered, meters, np.nan)
    wanted = np.isnan(watts) & ~np.isnan(cpu)
    gaps = np.flatnonzero(wanted.any(axis=1))
    for start in range(0, len(gaps), _STEPS_AT_ONCE):
        steps = gaps[start : start + _STEPS_AT_ONCE]
        inputs = [history.column(name)[steps] for name in power.manifest.inputs]
        watts[steps] = np.where(wanted[steps], power.watts(np.stack(inputs, 2)), watts[steps])
    return watts
