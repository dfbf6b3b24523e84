"""Asks Prometheus what each pod uses, and publishes what that teaches."""

import asyncio
import logging
import math

from coldaisle_cluster.api.watch import Watch
from coldaisle_cluster.objects.quantities import MAX_CORES
from coldaisle_cluster.state.usage import publish_usage
from coldaisle_operator.context import Operator
from coldaisle_operator.sources.queries.prometheus import Prometheus, PrometheusError
from coldaisle_operator.sources.queries.source import Source
from coldaisle_operator.telemetry.metrics import query_up
from coldaisle_operator.usage.learning import Averages, is_worth_writing, learn, recall, tabulate

logger = logging.getLogger(__name__)

_ROUNDS_BETWEEN_WRITES = 5
"""In a large cluster some workload changes in every round."""


class UsageLearner:
    """The store hears of the result as an extender does, through `watch` on the ConfigMap."""

    def __init__(self, operator: Operator, source: Source, watch: Watch) -> None:
        self._api, self._prometheus, self._store = operator.api, Prometheus(source), operator.store
        self._namespace, self._settings = operator.settings.namespace, operator.settings.usage
        self._query_up = query_up(operator.metrics)
        self._watch = watch
        self._averages: tuple[Averages, Averages] | None = None
        self._written_at = -math.inf
        self._problems: dict[str, str] = {}

    async def step(self) -> None:
        settings, store = self._settings, self._store
        if not self._watch.has_listed:
            return
        cores = await self._samples("pod_cpu", settings.pod_cpu_query, MAX_CORES)
        shares = await self._samples("pod_gpu", settings.pod_gpu_query, 1.0)
        now, pods = store.clock(), store.occupancy.pods
        cpu, gpu = self._averages or (recall(store.usage) if store.usage else ({}, {}))
        self._averages = (
            learn(cpu, pods, cores, now),
            learn(gpu, (pod for pod in pods if pod.demand.requested_gpus), shares, now),
        )
        is_due = now - self._written_at >= _ROUNDS_BETWEEN_WRITES * settings.usage_interval_seconds
        # Without samples the table is left to go stale, and placement returns to requests.
        if is_due and (cores or shares):
            table = tabulate(*self._averages, now)
            if is_worth_writing(table, store.usage):
                await publish_usage(self._api, self._namespace, table)
                self._written_at = now

    async def _samples(self, field: str, query: str, most: float) -> dict[str, float]:
        """By namespace/name. Impossible values are left out."""
        if not query:
            return {}
        try:
            answer = await asyncio.to_thread(self._prometheus.instant, query, is_wide=True)
        except PrometheusError as error:
            if self._problems.get(field) != str(error):
                logger.warning("%s: %s", field, error)
            self._problems[field] = str(error)
            answer = []
        else:
            self._problems.pop(field, None)
        self._query_up.labels(field).set(field not in self._problems)
        return {
            f"{series['metric'].get('namespace')}/{series['metric'].get('pod')}": value
            for series in answer
            if 0 <= (value := float(series["value"][1])) <= most
        }
