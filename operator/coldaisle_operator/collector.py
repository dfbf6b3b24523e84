"""Writes Prometheus' readings into NodeTelemetry."""

import asyncio
import logging
import math
import time
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from http import HTTPStatus

from coldaisle_cluster.api import Api, ApiError
from coldaisle_cluster.resources import Metadata, NodeTelemetry, NodeTelemetryStatus
from coldaisle_cluster.source_report import FieldReport, Names, SourceReport, write_report
from coldaisle_models.readings import HEARTBEAT_SECONDS, Reading
from coldaisle_operator.inventory import Inventory
from coldaisle_operator.metrics import Metrics
from coldaisle_operator.samples import is_worth_writing, to_reading
from coldaisle_operator.settings import Settings
from coldaisle_operator.sources.findings import Findings
from coldaisle_operator.sources.frozen import FrozenSensors
from coldaisle_operator.sources.latest import LatestReader
from coldaisle_operator.sources.source import MAIN_FIELDS, Source

logger = logging.getLogger(__name__)


class Collector:
    def __init__(
        self, api: Api, source: Source, inventory: Inventory, settings: Settings, metrics: Metrics
    ) -> None:
        self.set_aside: set[str] = set()
        """The nodes with a value that the last round could not believe."""
        self._api, self._inventory = api, inventory
        self._settings, self._metrics = settings, metrics
        self._reader, self._frozen = LatestReader(source), FrozenSensors()
        self._errors: set[str] = set()
        self._report: SourceReport | None = None
        self._report_again_at = 0.0
        self._next_request_at = 0.0

    async def collect(self) -> None:
        machines = self._inventory.machines()
        zones = {machine.node: machine.zone for machine in machines}
        samples, findings = await asyncio.to_thread(self._reader.read, machines, time.time())
        frozen = self._frozen.observe(samples, zones)
        for field, nodes in frozen.items():
            for node in nodes:
                samples[node][field] = replace(samples[node][field], value=None)
                del findings.exporters[field][node]
        self.set_aside = {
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
        await self._write_due({node: to_reading(own) for node, own in samples.items()})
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
        return FieldReport(
            exporters=Counter(sorted(exporters.values())),
            error=findings.errors.get(field),
            unmatched_series=Names.of(findings.unmatched[field]),
            nodes_without_series=Names.of(without) if exporters or field in MAIN_FIELDS else None,
            set_aside=Names.of(set(set_aside)),
            frozen=Names.of(frozen),
        )

    async def _publish(self, report: SourceReport) -> None:
        if report != self._report or time.monotonic() >= self._report_again_at:
            await write_report(self._api, self._settings.namespace, report)
            self._report, self._report_again_at = report, time.monotonic() + HEARTBEAT_SECONDS

    async def _write_due(self, readings: Mapping[str, Reading]) -> None:
        """Longest unwritten first. The next round writes the rest, from newer samples."""
        written = {name: self._inventory.reading_of(name) for name in readings}
        due = [name for name in readings if is_worth_writing(readings[name], written[name])]
        due.sort(key=lambda name: last.observed_at if (last := written[name]) else -math.inf)
        deadline = time.monotonic() + self._settings.collect_interval_seconds
        failures = []
        for name in due:
            try:
                await self._write(name, readings[name])
                self._metrics.writes.labels("ok").inc()
            except ApiError as error:
                self._metrics.writes.labels("error").inc()
                failures.append(error)
            del written[name]
            if time.monotonic() > deadline:
                break
        self._metrics.backlog.set(len(failures) + sum(name in written for name in due))
        if failures:
            logger.warning("%d NodeTelemetry were not written: %s", len(failures), failures[0])

    async def _write(self, name: str, reading: Reading) -> None:
        node_uid = self._inventory.nodes.uids.get(name)
        if node_uid and name not in self._inventory.telemetry.uids:
            await self._create(name, node_uid)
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
        await asyncio.sleep(self._next_request_at - time.monotonic())
        self._next_request_at = time.monotonic() + 1 / self._settings.max_writes_per_second
