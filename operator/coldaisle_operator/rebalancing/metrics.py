"""Each zone's rebalancing, for Prometheus."""

from collections.abc import Container

from coldaisle_cluster.process.metrics import Registry, keep_zones, start_at_zero
from coldaisle_cluster.resources.rebalancing import BatchStatus, Phase, RebalancingStatus

_PHASES = tuple(phase for phase in Phase if phase is not Phase.PLANNED)


class RebalancingMetrics:
    def __init__(self, registry: Registry) -> None:
        gauge = registry.gauge
        self.moves = registry.counter("moves", "Moves that reached a phase.", "zone", "phase")
        self._planned = gauge("planned_moves", "The length of the plan.", "zone")
        self._planned_watts = gauge(
            "planned_gain_watts", "What the whole plan is predicted to save.", "zone"
        )
        self._idle = gauge("idle_nodes", "Empty nodes that may be powered off.", "zone")
        self._batch_watts = gauge(
            "batch_gain_watts",
            "What the last settled batch saved: predicted or measured.",
            "zone",
            "source",
        )
        self._batch_kelvin = gauge(
            "batch_gain_kelvin", "How far the last one cooled the hottest inlets.", "zone", "source"
        )

    def show(self, zone: str, status: RebalancingStatus) -> None:
        start_at_zero(self.moves, _PHASES, zone)
        self._planned.labels(zone).set(status.plan.moves if status.plan else 0)
        self._planned_watts.labels(zone).set(status.plan.predicted_watts if status.plan else 0)
        self._idle.labels(zone).set(len(status.idle_nodes))

    def show_batch(self, zone: str, batch: BatchStatus) -> None:
        for gauge, predicted, measured in (
            (self._batch_watts, batch.predicted_watts, batch.measured_watts),
            (self._batch_kelvin, batch.predicted_kelvin, batch.measured_kelvin),
        ):
            gauge.remove_by_labels({"zone": zone})
            for source, gain in (("predicted", predicted), ("measured", measured)):
                if gain is not None:
                    gauge.labels(zone, source).set(gain)

    def keep_only(self, zones: Container[str]) -> None:
        """Drop every other zone's series.

        A zone outlives its CoolingZone, but its rebalancing does not.
        """
        plan = (self._planned, self._planned_watts, self._idle)
        keep_zones((self.moves, *plan, self._batch_watts, self._batch_kelvin), zones)
