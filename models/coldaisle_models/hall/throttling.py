"""When a processor is close to slowing itself down to shed heat."""

from collections.abc import Mapping

import numpy as np

from coldaisle_models.support.arrays import Floats

NEAR_THROTTLING_CELSIUS = {"cpu_celsius": 90.0, "gpu_celsius": 83.0}
"""Most server CPUs throttle between 95 and 105 °C, and data-centre GPUs between 85 and 95 °C."""


def processor_headroom_kelvin(readings: Mapping[str, Floats]) -> Floats:
    """How much warmer each node's processors can get before one is near throttling.

    `readings` has arrays of one shape by field. The result is NaN where no processor is measured,
    and a single NaN if neither field is there.
    """
    cpu, gpu = (
        limit - readings.get(field, np.array(np.nan))
        for field, limit in NEAR_THROTTLING_CELSIUS.items()
    )
    return np.fmin(cpu, gpu)
