"""Each zone's running saving, for Prometheus. These are gauges, since an estimate can fall."""

from collections.abc import Mapping

from coldaisle_cluster.process.metrics import Registry, show
from coldaisle_cluster.resources import CoolingZone

_FIGURES = {
    "saved_kwh": ("zone_saved_kwh", "Saved since spec.verify.changedAt, from meters."),
    "low_kwh": ("zone_saved_low_kwh", "The lower end of that saving's 95% range."),
    "high_kwh": ("zone_saved_high_kwh", "The upper end of that range."),
    "baseline_kwh": ("zone_baseline_kwh", "What would have been used without the change."),
}
"""By the field of SavingsStatus."""


class SavingsMetrics:
    def __init__(self, registry: Registry) -> None:
        self._gauges = {
            field: registry.gauge(name, meaning, "zone")
            for field, (name, meaning) in _FIGURES.items()
        }

    def show(self, zones: Mapping[str, CoolingZone]) -> None:
        savings = {name: zone.status.savings for name, zone in zones.items() if zone.status.savings}
        for field, gauge in self._gauges.items():
            show(gauge, {zone: getattr(each, field) for zone, each in savings.items()})
