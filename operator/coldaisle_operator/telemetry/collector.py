"""Writes Prometheus' readings into NodeTelemetry."""

import asyncio
import logging
import math
import time
from collections import Counter, deque
from collections.abc import Mapping, Sequence
from dataclasses import replace
from http import HTTPStatus

from coldaisle_cluster.api.client import ApiError
from coldaisle_cluster.resources import Metadata, NodeTelemetry, NodeTelemetryStatus
from coldaisle_cluster.resources.source_report import FieldReport, Names, SourceReport, write_report
from coldaisle_models.hall.readings import HEARTBEAT_SECONDS, INTERNAL_FIELDS, Reading
from coldaisle_models.policy.zone import ZonePolicy
from coldaisle_operator.context import Operator
from coldaisle_operator.sources.findings import Findings
from coldaisle_operator.sources.frozen import FrozenSensors
from coldaisle_operator.sources.latest import LatestReader
from coldaisle_operator.sources.queries.source import MAIN_FIELDS, Source
from coldaisle_operator.telemetry.machines import machines_of
from coldaisle_operator.telemetry.metrics import TelemetryMetrics
from coldaisle_operator.telemetry.samples import Changes, Due, to_reading

logger = logging.getLogger(__name__)

_WRITERS = 8
"""Requests in flight, so that the cap sets the pace even when the API server is slow."""


class Collector:
    def __init__(self, operator: Operator, source: Source, metrics: TelemetryMetrics) -> None:
        self._operator, self._api, self._store = operator, operator.api, operator.store
        self._settings, self._metrics = operator.settings.telemetry, metrics
        self._reader, self._frozen = LatestReader(source), FrozenSensors()
        self._changes: dict[str, Changes] = {}
        self._errors: set[str] = set()
        self._report: SourceReport | None = None
        self._report_again_at = 0.0
        self._next_request_at = 0.0

    async def collect(self) -> None:
        machines = machines_of(self._store)
        zones = {machine.node: machine.zone for machine in machines}
        now = self._api.clock()
        samples, findings = await asyncio.to_thread(self._reader.read, machines, now)
        for zone, celsius in self._reader.unit_supply_celsius.items():
            self._store.put_unit_air(zone, "Prometheus", celsius)
        frozen = await asyncio.to_thread(self._frozen.observe, samples, zones, now)
        for field, nodes in frozen.items():
            for node in nodes:
                samples[node][field] = replace(samples[node][field], value=None)
                del findings.exporters[field][node]
        self._operator.set_aside = {
            node for node, own in samples.items() if any(s.value is None for s in own.values())
        }
        errors = set(findings.errors.values())
        for error in errors - self._errors:
            logger.warning("No new readings: %s", error)
        self._errors = errors
        reports = {
            field: self._take_stock(field, findings, frozen.get(field, set()), set(zones))
            for field in self._reader.fields
        }
        readings = {
            node: self._store.with_zone_air(node, to_reading(own)) for node, own in samples.items()
        }
        await self._write_all(self._due(readings), readings)
        await self._publish(SourceReport(fields=reports))

    def _take_stock(
        self, field: str, findings: Findings, frozen: set[str], nodes: set[str]
    ) -> FieldReport:
        exporters, set_aside = findings.exporters[field], findings.set_aside[field]
        self._metrics.query_up.labels(field).set(field not in findings.errors)
        self._metrics.set_aside.labels(field).inc(set_aside.total())
        for gauge, found in (
            (self._metrics.collected, exporters),
            (self._metrics.unmatched, findings.unmatched[field]),
            (self._metrics.frozen, frozen),
        ):
            if field in findings.errors:
                gauge.remove_by_labels({"field": field})
            else:
                gauge.labels(field).set(len(found))
        without = nodes.difference(exporters, set_aside, frozen)
        is_expected = field in MAIN_FIELDS or (bool(exporters) and field not in INTERNAL_FIELDS)
        return FieldReport(
            exporters=Counter(sorted(exporters.values())),
            error=findings.errors.get(field),
            unmatched_series=Names.of(findings.unmatched[field]),
            nodes_without_series=Names.of(without) if is_expected else None,
            set_aside=Names.of(set(set_aside)),
            frozen=Names.of(frozen),
            passed_over=Names.of(findings.passed_over[field]) if without else None,
        )

    async def _publish(self, report: SourceReport) -> None:
        if report != self._report or time.monotonic() >= self._report_again_at:
            await write_report(self._api, self._operator.settings.namespace, report)
            self._report, self._report_again_at = report, time.monotonic() + HEARTBEAT_SECONDS

    def _due(self, readings: Mapping[str, Reading]) -> list[str]:
        """Longest unwritten first. News has a head start, but too short to let others go stale."""
        store, members = self._store, self._store.members
        policies = {name: zone.spec for name, zone in store.zones.items()}
        self._changes = {name: self._changes.get(name) or Changes() for name in readings}
        default, order = ZonePolicy(), {}
        for name in readings.keys() & members.keys():
            member, telemetry = members[name], store.telemetry.get(name)
            written = telemetry.reading if telemetry else None
            policy = policies.get(member.location.zone, default)
            redline_celsius = member.redline_celsius or policy.redline_celsius
            if due := self._changes[name].due(readings[name], written, redline_celsius):
                at = written.observed_at if written else -math.inf
                order[name] = at - HEARTBEAT_SECONDS * (due is Due.NOW), name
        return sorted(order, key=order.__getitem__)

    async def _write_all(self, names: Sequence[str], readings: Mapping[str, Reading]) -> None:
        """For one interval. The next round writes the rest, from newer samples."""
        deadline = time.monotonic() + self._settings.collect_interval_seconds
        waiting, failures = deque(names), []

        async def work() -> None:
            while waiting and max(time.monotonic(), self._next_request_at) <= deadline:
                name = waiting.popleft()
                try:
                    await self._write(name, readings[name])
                    self._metrics.writes.labels("ok").inc()
                except ApiError as error:
                    self._metrics.writes.labels("error").inc()
                    failures.append(error)

        await asyncio.gather(*(work() for _ in range(_WRITERS)))
        self._metrics.backlog.set(len(failures) + len(waiting))
        if failures:
            logger.warning("%d NodeTelemetry were not written: %s", len(failures), failures[0])

    async def _write(self, name: str, reading: Reading) -> None:
        node = self._store.nodes.get(name)
        if node and node.uid and name not in self._store.telemetry:
            await self._create(name, node.uid)
        # All fields share one observedAt, so none may stay from another time: null removes them.
        status = NodeTelemetryStatus.from_reading(reading).model_dump(mode="json")
        await self._pace()
        await self._api.patch(f"{NodeTelemetry.path(name)}/status", {"status": status})

    async def _create(self, name: str, node_uid: str) -> None:
        """The Node owns the object, so Kubernetes deletes them together."""
        item = NodeTelemetry(metadata=Metadata(name=name)).to_object()
        owner = {"apiVersion": "v1", "kind": "Node", "name": name, "uid": node_uid}
        item["metadata"]["ownerReferences"] = [owner]
        await self._pace()
        try:
            await self._api.create(NodeTelemetry.path(), item)
        except ApiError as error:
            if error.status != HTTPStatus.CONFLICT:
                raise

    async def _pace(self) -> None:
        turn = max(self._next_request_at, time.monotonic())
        self._next_request_at = turn + 1 / self._settings.max_writes_per_second
        await asyncio.sleep(turn - time.monotonic())
