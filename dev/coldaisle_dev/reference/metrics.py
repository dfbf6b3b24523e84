"""The metrics, from each program's registry."""

import time
from collections.abc import Iterator

from coldaisle_cluster.state.view import ClusterView
from coldaisle_dev.reference.markdown import code, table
from coldaisle_extender.metrics import Metrics as ExtenderMetrics
from coldaisle_operator.metrics import Metrics as OperatorMetrics

_INTRODUCTION = """\
[Operating](../operating.md) covers scraping, alerts and the dashboard. Both programs also export
the usual `process_*` metrics.

- A figure that is unknown has no series, or is NaN where it has no label. It is never 0.
- There are no series for each node, rack or pod, so their number grows only with the zones.
- A zone's series end when it has neither nodes nor a CoolingZone.
- Every extender exports its own view. Take `max` of their gauges, and `sum` of their requests."""


def page() -> Iterator[str]:
    yield from ("# Metrics", _INTRODUCTION)
    for title, registry in (
        ("The operator", OperatorMetrics().registry),
        ("The extender", ExtenderMetrics(ClusterView(time.time)).registry),
    ):
        rows = (
            (code(each.name), each.type, ", ".join(map(code, each.labels)), each.meaning)
            for each in registry.definitions
        )
        yield from (f"## {title}", table(("Metric", "Type", "Labels", "Meaning"), rows))
