"""Each zone's advice, for Prometheus."""

from collections.abc import Mapping

from coldaisle_cluster.process.metrics import Registry, show
from coldaisle_cluster.resources import CoolingZone
from coldaisle_models.advice.advice_state import AdviceState

_FIGURES = {
    "supply_celsius": "The advised set point.",
    "safe_supply_celsius": "The warmest set point that is safe.",
    "best_supply_celsius": "The safe set point of least total power, given evidence.",
    "further_gain_kelvin": "How much warmer the recent placement allows than an even spread.",
    "estimated_saving_watts": "What obeying saves in servers and cooling, given evidence.",
}
"""By the field of Advice."""


class AdviceMetrics:
    def __init__(self, registry: Registry) -> None:
        gauge = registry.gauge
        self._figures = {
            field: gauge(f"advice_{field}", f"{meaning} Only while advice is valid.", "zone")
            for field, meaning in _FIGURES.items()
        }
        self._expiry = gauge(
            "advice_expiry_timestamp_seconds",
            "When the advice in the CoolingZone's status expires, or did. Absent once withdrawn.",
            "zone",
        )
        self._limiting = gauge(
            "advice_limiting_inlet_info", "The inlet that limits the advice.", "zone", "node"
        )
        self._reason = gauge(
            "advice_reason_info", "Why there is no advice, or no raise.", "zone", "reason"
        )
        self._incident = gauge(
            "cooling_incident",
            "Whether the zone's cooling has failed. Absent while too few inlets report to tell.",
            "zone",
        )
        self._racks = gauge(
            "cooling_incident_rack_info",
            "A rack whose inlets rose in that incident.",
            "zone",
            "rack",
        )
        self._units = gauge(
            "cooling_incident_unit_info", "A cooling unit that failed in it.", "zone", "unit"
        )
        self.webhook_requests = registry.counter(
            "webhook_requests",
            "Requests to the cooling controller, by the message's kind: delivered or failed.",
            "kind",
            "result",
        )

    def show(
        self, states: Mapping[str, AdviceState], zones: Mapping[str, CoolingZone], now: float
    ) -> None:
        valid = {zone: a for zone, each in states.items() if (a := each.in_force(now))}
        for field, gauge in self._figures.items():
            show(gauge, {zone: getattr(advice, field) for zone, advice in valid.items()})
        stored = {name: zone.status.advice for name, zone in zones.items() if zone.status.advice}
        show(self._expiry, {zone: advice.expires_at.timestamp() for zone, advice in stored.items()})
        show(self._limiting, {(zone, advice.limiting_inlet): 1 for zone, advice in valid.items()})
        show(self._reason, {(zone, s.reason): 1 for zone, s in states.items() if s.reason})
        show(self._incident, {zone: each.in_incident for zone, each in states.items()})
        failed = {zone: i for zone, each in states.items() if (i := each.memory.open_incident)}
        show(self._racks, {(zone, rack): 1 for zone, each in failed.items() for rack in each.racks})
        show(self._units, {(zone, unit): 1 for zone, each in failed.items() for unit in each.units})
