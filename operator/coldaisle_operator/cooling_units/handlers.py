"""Watches the CoolingUnits, and makes them a controller of the advice."""

from coldaisle_cluster.api.watch import Watch
from coldaisle_cluster.process.loops import Loop
from coldaisle_cluster.resources import CoolingUnit
from coldaisle_operator.context import Operator
from coldaisle_operator.cooling_units.controller import UnitController
from coldaisle_operator.cooling_units.metrics import UnitMetrics
from coldaisle_operator.cooling_units.uninstall import UninstallHold

_TICK_SECONDS = 0.25
_HOLD_SECONDS = 3.0


def register(operator: Operator) -> None:
    metrics = UnitMetrics(operator.metrics)
    units = UnitController(operator, metrics)
    # Not Kopf's watch, which cannot start without the CRD. Helm installs none on an upgrade.
    watch = Watch(CoolingUnit.path(), units.put, units.drop, keeps_last_good=True)
    operator.follow(watch, is_needed=False)
    # Advice that had not seen the units would begin anew, from another fixed set point.
    operator.listed_first.append(watch)
    operator.metrics.on_scrape(lambda: metrics.show(units.statuses()))
    operator.repeat(Loop("units", units.start_due_rounds, _TICK_SECONDS))
    operator.repeat(Loop("uninstall", UninstallHold(operator, units).keep, _HOLD_SECONDS))
    # Before the advice is withdrawn, or a round would begin the restore that `close` makes.
    operator.on_cleanup("end rounds", units.end_rounds)
    operator.controllers.append(units)
