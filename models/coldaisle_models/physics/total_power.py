"""The objective: a zone's total power, which placement, moves and the assessment all go by."""

from typing import Any

import numpy as np

from coldaisle_models.policy.cooling import Cooling, Number
from coldaisle_models.policy.zone import ZonePolicy
from coldaisle_models.support.arrays import Floats

SMOOTHING_KELVIN = 0.15
"""The width of the smooth maximum. The plain maximum would be flat for most nodes."""


def total_watts(cooling: Cooling, server_watts: Number, supply_celsius: Number) -> Number:
    """The servers' power, and that of removing their heat with that supply air."""
    return server_watts + cooling.watts(server_watts, supply_celsius)


def least_total_watts(policy: ZonePolicy, server_watts: Number, safe_celsius: Number) -> Number:
    """With the supply air as warm as is safe, or as the cooling units can make it."""
    # Below freezing the cooling curve turns around, and would reward heat.
    supply: Any = np.minimum(np.maximum(safe_celsius, 0.0), policy.max_supply_celsius)
    return total_watts(policy.cooling, server_watts, supply)


def smooth_peak(kelvin: Floats) -> Floats:
    """The smooth maximum (log-sum-exp) of inlets along the last axis."""
    peak = kelvin.max(axis=-1, keepdims=True)
    weights = np.exp((kelvin - peak) / SMOOTHING_KELVIN)
    return peak[..., 0] + SMOOTHING_KELVIN * np.log(weights.sum(axis=-1))
