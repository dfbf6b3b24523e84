"""A simulated hall that its units cool."""

from collections.abc import Sequence
from statistics import fmean

from coldaisle_lab.cooling.unit import SimulatedUnit
from coldaisle_lab.halls import Air
from coldaisle_models.support.arrays import Floats

_FULL_LOAD_KELVIN = 12.0
"""How much warmer the air returns than it was supplied, at full load."""


def cool(air: Air, units: Sequence[SimulatedUnit], utilization: Floats, seconds: float) -> None:
    """Run the hall at `utilization` for a while, in the evenly mixed air of those units."""
    share = air.power_watts.sum() / (air.hall.idle_watts + air.hall.extra_watts).sum()
    for unit in units:
        unit.step(seconds, _FULL_LOAD_KELVIN * float(share))
    air.supply_celsius = fmean(unit.supply_celsius for unit in units)
    air.step(utilization, seconds)
