"""Collecting and recording readings, for Prometheus."""

from prometheus_client import Gauge

from coldaisle_cluster.process.metrics import Registry, start_at_zero


def query_up(registry: Registry) -> Gauge:
    return registry.gauge("query_up", "Whether the last query was answered.", "field")


class TelemetryMetrics:
    def __init__(self, registry: Registry) -> None:
        gauge, counter = registry.gauge, registry.counter
        self.query_up = query_up(registry)
        self.collected = gauge("collected_nodes", "Nodes with a value from Prometheus.", "field")
        self.unmatched = gauge(
            "unmatched_series",
            "Names in the answer that fit no node. All series without a name count as one.",
            "field",
        )
        self.set_aside = counter(
            "samples_set_aside", "Impossible or contradictory values from Prometheus.", "field"
        )
        self.frozen = gauge("frozen_sensors", "Sensors that answer but no longer measure.", "field")
        self.writes = counter("telemetry_writes", "NodeTelemetry written: ok or error.", "result")
        start_at_zero(self.writes, ("ok", "error"))
        self.backlog = gauge("telemetry_backlog", "Writes left over from the last round.")
        self.recorded = counter("history_readings", "Readings written to the history store.")
