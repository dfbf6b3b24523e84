"""The extenders as the operator sees them, for Prometheus."""

import math

from coldaisle_cluster.process.metrics import Registry


class ExtenderMetrics:
    def __init__(self, registry: Registry) -> None:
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
