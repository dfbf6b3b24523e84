"""What the operator exports."""

import math

from coldaisle_cluster.process.health import HealthMetrics
from coldaisle_cluster.process.metrics import Registry, start_at_zero
from coldaisle_operator.advice.metrics import AdviceMetrics
from coldaisle_operator.inventory import Inventory
from coldaisle_operator.rebalancing.metrics import RebalancingMetrics
from coldaisle_operator.training.model_status import Outcome
from coldaisle_operator.zones.metrics import ZoneMetrics


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = Registry("operator")
        gauge, counter = registry.gauge, registry.counter

        self.extenders_ready = gauge(
            "extenders_ready",
            "Ready extenders that a scheduler would call, so no standby's. NaN if unknown.",
        )
        self.extenders_standing_by = gauge(
            "extenders_standing_by", "Ready extenders beside a scheduler that is not the leader."
        )
        self.extenders_ready.set(math.nan)
        self.extenders_standing_by.set(math.nan)
        self.bound_pods = counter(
            "bound_pods",
            "Pods that opted in, by whether an extender answered or was bypassed.",
            "extender",
        )
        self.bypassed = gauge(
            "bypassed",
            "Whether the latest pods were bypassed, and no extender has placed or started since.",
        )
        self.shadow_mode = gauge(
            "shadow_mode", "Whether Coldaisle only watches, and places no pod."
        )
        self.health = HealthMetrics(registry)
        self.errors = counter("operator_errors", "Steps that failed, and are repeated.", "loop")

        self.zones = ZoneMetrics(registry)

        self.query_up = gauge("query_up", "Whether the last query was answered.", "field")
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

        self.training_runs = counter(
            "training_runs", "Runs, by the reason of the Trained condition.", "zone", "outcome"
        )
        self.withdrawn_models = counter(
            "withdrawn_models", "Published versions that could not be loaded.", "zone"
        )
        self.trained_at = gauge(
            "model_trained_timestamp_seconds", "When the version in use was trained.", "zone"
        )
        self.drifted_inlets = gauge(
            "drifted_inlets", "Inlets that the version in use no longer fits.", "zone"
        )
        self.invalid_zones = gauge(
            "invalid_zone_names", "Zones that are not trained because no object can be named so."
        )

        self.advice = AdviceMetrics(registry)
        self.webhook_requests = counter(
            "webhook_requests",
            "Requests to the cooling controller, by the message's kind: delivered or failed.",
            "kind",
            "result",
        )
        self.rebalancing = RebalancingMetrics(registry)

    def follow(self, inventory: Inventory) -> None:
        zones = inventory.cooling_zones

        def show_zones() -> None:
            for zone in inventory.models.items:
                start_at_zero(self.training_runs, Outcome, zone)
            if inventory.is_informed:
                states = inventory.view.states()
                self.zones.show(states, zones.items, inventory.reading_of, inventory.down_nodes)

        self.registry.on_scrape(show_zones)
        self.registry.zones = lambda: {
            *zones.items,
            *(member.location.zone for member in inventory.members().values()),
        }
