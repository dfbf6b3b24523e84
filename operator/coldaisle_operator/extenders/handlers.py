"""Audits the bindings, and reads the extenders' Leases as often as they are renewed."""

from coldaisle_cluster.process.loops import Loop
from coldaisle_operator.context import Operator
from coldaisle_operator.extenders.bypass import Audit, BypassWatch
from coldaisle_operator.extenders.metrics import ExtenderMetrics


def register(operator: Operator) -> None:
    scheduler_name, timing = operator.settings.extenders.scheduler_name, operator.settings.timing
    metrics, audit = ExtenderMetrics(operator.metrics), Audit(scheduler_name, timing)
    metrics.shadow_mode.set(not scheduler_name)
    operator.pod_watch.tell_first(audit.put_pod, audit.drop_pod)
    watch = BypassWatch(operator, audit, metrics)
    operator.repeat(Loop("extenders", watch.step, timing.renew_seconds))
