"""Watches NodeTelemetry into the store and the history, and writes it from Prometheus."""

import asyncio
from typing import Any

import kopf

from coldaisle_cluster.process.loops import Loop
from coldaisle_cluster.resources import NodeTelemetry
from coldaisle_cluster.resources.base import GROUP, VERSION
from coldaisle_operator.context import TICK_SECONDS, Operator
from coldaisle_operator.telemetry.collector import Collector
from coldaisle_operator.telemetry.history_store import HistoryStore
from coldaisle_operator.telemetry.metrics import TelemetryMetrics
from coldaisle_operator.telemetry.recorder import Recorder
from coldaisle_operator.watching import KopfWatch

_UNITS_SECONDS = 60.0


def register(operator: Operator) -> None:
    store, settings = operator.store, operator.settings.telemetry
    metrics = TelemetryMetrics(operator.metrics)
    history = HistoryStore(settings.history_dir, settings.history_seconds)
    recorder = Recorder(history, metrics, store.clock)
    watch = KopfWatch(NodeTelemetry.path(), store.put_telemetry, store.drop_telemetry)
    operator.follow(watch)

    @kopf.on.event(GROUP, VERSION, NodeTelemetry.plural, registry=operator.registry)
    async def telemetry_changed(event: kopf.RawEvent, name: str | None, **_: Any) -> None:
        watch.observe(event)
        if name and (reading := store.reading(name)):
            recorder.record(name, reading)

    async def record_units() -> None:
        if by_zone := {zone: air for zone in store.topology() if (air := store.unit_air(zone))}:
            await asyncio.to_thread(history.add_units, by_zone, store.clock())

    units_seconds = min(settings.collect_interval_seconds, _UNITS_SECONDS)
    operator.repeat(Loop("record-units", record_units, units_seconds))
    operator.repeat(Loop("record", recorder.flush, TICK_SECONDS))
    operator.on_cleanup("record", recorder.flush)
    if settings.source:
        collector = Collector(operator, settings.source, metrics)
        operator.repeat(Loop("collect", collector.collect, settings.collect_interval_seconds))
