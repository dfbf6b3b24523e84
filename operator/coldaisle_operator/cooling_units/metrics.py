"""Each CoolingUnit, for Prometheus."""

from collections.abc import Mapping
from operator import attrgetter

from coldaisle_cluster.process.metrics import Registry, show
from coldaisle_cluster.resources import CoolingUnitStatus

_FIGURES = {
    "set_point_celsius": ("set_point_celsius", "A CoolingUnit's set point, as read."),
    "first_set_point_celsius": ("memory.first_celsius", "The one that is restored."),
    "supply_celsius": ("supply_celsius", "The air that it delivers."),
    "return_celsius": ("return_celsius", "The air that it draws in."),
    "fan_speed_ratio": ("fan_speed", "Its fans' share of full speed."),
    "power_watts": ("power_watts", "The electricity that it draws."),
}
"""With the field of the status."""


class UnitMetrics:
    def __init__(self, registry: Registry) -> None:
        self._figures = {
            path: registry.gauge(f"cooling_unit_{name}", meaning, "zone", "unit")
            for name, (path, meaning) in _FIGURES.items()
        }
        self._state = registry.gauge(
            "cooling_unit_state_info", "Its state.", "zone", "unit", "state"
        )
        self.writes = registry.counter(
            "cooling_unit_writes",
            "Writes of its set point: ok if it read back, or failed.",
            "unit",
            "result",
        )

    def show(self, statuses: Mapping[tuple[str, str], CoolingUnitStatus]) -> None:
        """By zone and unit."""
        for path, gauge in self._figures.items():
            show(gauge, {key: attrgetter(path)(each) for key, each in statuses.items()})
        show(self._state, {(*key, each.state): 1 for key, each in statuses.items() if each.state})
