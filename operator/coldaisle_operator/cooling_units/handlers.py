"""Watches the CoolingUnits, and makes them a controller of the advice."""

from typing import Any

import kopf

from coldaisle_cluster.process.loops import Loop
from coldaisle_cluster.resources import CoolingUnit
from coldaisle_cluster.resources.base import GROUP, VERSION
from coldaisle_operator.context import Operator
from coldaisle_operator.cooling_units.controller import UnitController
from coldaisle_operator.cooling_units.metrics import UnitMetrics
from coldaisle_operator.cooling_units.uninstall import UninstallHold
from coldaisle_operator.watching import KopfWatch

_TICK_SECONDS = 0.25
_HOLD_SECONDS = 3.0


def register(operator: Operator) -> None:
    metrics = UnitMetrics(operator.metrics)
    units = UnitController(operator, metrics)
    watch = KopfWatch(CoolingUnit.path(), units.put, units.drop, keeps_last_good=True)
    operator.follow(watch)

    @kopf.on.event(GROUP, VERSION, CoolingUnit.plural, registry=operator.registry)
    async def unit_changed(event: kopf.RawEvent, **_: Any) -> None:
        watch.observe(event)

    operator.metrics.on_scrape(lambda: metrics.show(units.statuses()))
    operator.repeat(Loop("units", units.start_due_rounds, _TICK_SECONDS))
    operator.repeat(Loop("uninstall", UninstallHold(operator, units).keep, _HOLD_SECONDS))
    operator.controllers.append(units)
