"""What a hall's servers draw and report while they are off, or booting."""

import numpy as np

from coldaisle_lab.halls.air import Air
from coldaisle_lab.halls.hall import Hall
from coldaisle_models.support.arrays import Flags, Floats

STANDBY_SHARE = 0.03
"""Of peak power."""
BOOT_UTILIZATION = 0.5

_CASE_KELVIN = 6.0
"""How much too warm the inlet sensor of a stopped server reads."""


def switched_load(hall: Hall, utilization: Floats, is_off: Flags, is_booting: Flags) -> Floats:
    """For a node that is off, the negative load at which its line of power gives its standby."""
    standby = STANDBY_SHARE * (hall.idle_watts + hall.extra_watts)
    on = np.where(is_booting, BOOT_UTILIZATION, utilization)
    return np.where(is_off, (standby - hall.idle_watts) / hall.extra_watts, on)


def measure_switched(air: Air, is_off: Flags, is_up: Flags) -> dict[str, Floats]:
    """A BMC goes on reporting while its server is off, and the node's exporter does not."""
    measured = air.measure()
    measured["cpu_utilization"][~is_up] = np.nan
    measured["inlet_celsius"] += _CASE_KELVIN * is_off
    return measured
