"""The metrics, from each program's registry."""

import time
from collections.abc import Iterator

from kubernetes.aio.client import ApiClient

from coldaisle_cluster.api.client import Api
from coldaisle_cluster.api.timing import DEFAULT_TIMING
from coldaisle_cluster.process.metrics import Registry
from coldaisle_cluster.state.store import ClusterStore
from coldaisle_dev.reference.markdown import code, table
from coldaisle_extender.metrics import Metrics as ExtenderMetrics
from coldaisle_operator.service import assemble
from coldaisle_operator.settings import Settings

_INTRODUCTION = """\
[Operating](../operating.md) covers scraping, alerts and the dashboard. Both programs also export
the usual `process_*` metrics.

- A figure that is unknown has no series, or is NaN where it has no label. It is never 0.
- There are no series for each node, rack or pod, so their number grows only with the zones and
  the cooling units.
- A zone's series end when it has neither nodes nor a CoolingZone.
- Every extender exports its own store. Take `max` of their gauges, and `sum` of their requests."""


def registries() -> dict[str, Registry]:
    """By program."""
    return {
        "operator": assemble(Api(ApiClient(), DEFAULT_TIMING), Settings()).metrics,
        "extender": ExtenderMetrics(ClusterStore(time.time)).registry,
    }


def page() -> Iterator[str]:
    yield from ("# Metrics", _INTRODUCTION)
    for program, registry in registries().items():
        rows = (
            (code(each.name), each.type, ", ".join(map(code, each.labels)), each.meaning)
            for each in registry.definitions
        )
        yield from (f"## The {program}", table(("Metric", "Type", "Labels", "Meaning"), rows))
