"""Watches the published table of use, and samples the pods to keep it true."""

from coldaisle_cluster.process.loops import Loop
from coldaisle_operator.context import Operator
from coldaisle_operator.usage.learner import UsageLearner


def register(operator: Operator) -> None:
    settings = operator.settings
    # Kopf would need the right to watch every ConfigMap of the cluster.
    watch = operator.store.usage_watch(settings.namespace)
    operator.follow(watch, is_needed=False)
    if source := settings.telemetry.source:
        learner = UsageLearner(operator, source, watch)
        operator.repeat(Loop("usage", learner.step, settings.usage.usage_interval_seconds))
