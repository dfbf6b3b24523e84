"""What a node reports, and which values can be believed."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from coldaisle_models.support.arrays import trimmed_mean

HEARTBEAT_SECONDS = 300.0
"""A writer repeats an unchanged reading at least this often."""

STALE_SECONDS = 2.5 * HEARTBEAT_SECONDS
"""An older reading is unknown. One missed heartbeat is not enough for that."""

USAGE_FIELDS = (
    "cpu_utilization",
    "memory_utilization",
    "disk_utilization",
    "network_utilization",
    "gpu_utilization",
)

ZONE_FIELDS = ("supply_celsius", "cooling_fan_speed", "cooling_watts", "outdoor_celsius")
"""These describe a zone's cooling, and are repeated on each of its nodes."""

INTERNAL_FIELDS = ("cpu_celsius", "gpu_celsius", "fan_rpm")
"""These are from inside a server. They move with every burst of work, and many nodes lack them."""

COUNTER_PREFIX = "perf_"

UNIT_PREFIX = "supply_celsius:"
"""With a cooling unit's name, it heads the column of that unit's own supply air."""

POSSIBLE: dict[str, tuple[float, float]] = {
    **dict.fromkeys(USAGE_FIELDS, (0.0, 1.0)),
    # Failed sensors send -128, 0, 4, 121 and 127. Real inlets go as low as 8 °C, and the upper
    # end is wide so that a hall without cooling is still believed.
    "inlet_celsius": (5.0, 80.0),
    "supply_celsius": (5.0, 80.0),
    # Meters send 0 when they have no figure, and 65535 or megawatts when they are broken.
    "power_watts": (1.0, 50_000.0),
    "cooling_fan_speed": (0.0, 1.0),
    # Processors shut down before 115 °C. Margins to throttling are often negative.
    "cpu_celsius": (10.0, 115.0),
    "gpu_celsius": (10.0, 115.0),
    # Up to 100 is a percentage, whatever the metric is called.
    "fan_rpm": (101.0, 50_000.0),
    "cooling_watts": (1.0, 100_000_000.0),
    "outdoor_celsius": (-60.0, 56.0),
}
"""The inclusive range of each field. A value outside it is unknown, never clipped."""

REQUEST_FIELDS = ("cpu_requested", "memory_requested")
"""The shares of a node that its pods request. Only files and Prometheus' history have them, since
a cluster knows its pods."""

RECORDED = POSSIBLE | dict.fromkeys(REQUEST_FIELDS, (0.0, 1.0))
"""The range of each field that a history may have."""


@dataclass(frozen=True, slots=True)
class Reading:
    """One node at one time. None is unknown."""

    observed_at: float
    """When it was sampled, in Unix seconds."""
    inlet_celsius: float | None = None
    supply_celsius: float | None = None
    power_watts: float | None = None
    cpu_utilization: float | None = None
    memory_utilization: float | None = None
    disk_utilization: float | None = None
    network_utilization: float | None = None
    gpu_utilization: float | None = None
    cooling_fan_speed: float | None = None
    """Of the zone's cooling units, not of the server, as a share of full speed."""
    cpu_celsius: float | None = None
    """Of the hottest CPU."""
    gpu_celsius: float | None = None
    """Of the hottest GPU."""
    fan_rpm: float | None = None
    """Of the server's own fans."""
    cooling_watts: float | None = None
    """The electricity that the zone's whole cooling draws."""
    outdoor_celsius: float | None = None

    def is_fresh(self, now: float) -> bool:
        """A reading from the far future has a wrong clock, and is as useless as an old one."""
        return abs(now - self.observed_at) <= STALE_SECONDS


def zone_supply_celsius(readings: Iterable[Reading]) -> float | None:
    """The one figure for a zone whose nodes report different supply air, as placement has it."""
    celsius = trimmed_mean(np.array([each.supply_celsius for each in readings], float))
    return None if np.isnan(celsius) else round(celsius, 2)


def is_possible(field: str, value: float) -> bool:
    low, high = POSSIBLE[field]
    return low <= value <= high
