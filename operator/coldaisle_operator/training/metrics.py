"""Training and drift, for Prometheus."""

from coldaisle_cluster.process.metrics import Registry


class TrainingMetrics:
    def __init__(self, registry: Registry) -> None:
        gauge, counter = registry.gauge, registry.counter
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
