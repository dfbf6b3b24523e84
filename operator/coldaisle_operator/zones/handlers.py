"""Watches the CoolingZones, and keeps their status and metrics up to date."""

from functools import partial
from typing import Any

import kopf

from coldaisle_cluster.process.loops import Loop
from coldaisle_cluster.resources import CoolingZone
from coldaisle_cluster.resources.base import GROUP, VERSION
from coldaisle_operator.context import Operator
from coldaisle_operator.watching import KopfWatch
from coldaisle_operator.zones.metrics import ZoneMetrics
from coldaisle_operator.zones.reporter import report_zones


def register(operator: Operator) -> None:
    store, metrics = operator.store, ZoneMetrics(operator.metrics)
    watch = KopfWatch(CoolingZone.path(), store.put_zone, store.drop_zone, keeps_last_good=True)
    operator.follow(watch)

    @kopf.on.event(GROUP, VERSION, CoolingZone.plural, registry=operator.registry)
    async def zone_changed(event: kopf.RawEvent, **_: Any) -> None:
        watch.observe(event)

    @operator.metrics.on_scrape
    def show_zones() -> None:
        if operator.is_informed:
            metrics.show(store.states(), store.zones, store.reading, store.down_nodes())

    interval_seconds = operator.settings.telemetry.collect_interval_seconds
    operator.repeat(Loop("zones", partial(report_zones, operator), interval_seconds))
