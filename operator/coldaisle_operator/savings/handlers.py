"""Counts the saving of every zone whose spec names a change."""

import math

from coldaisle_cluster.process.loops import Loop
from coldaisle_operator.context import TICK_SECONDS, Operator
from coldaisle_operator.savings.counter import SavingsCounter
from coldaisle_operator.savings.metrics import SavingsMetrics


def register(operator: Operator) -> None:
    metrics, counter = SavingsMetrics(operator.metrics), SavingsCounter(operator)
    operator.metrics.on_scrape(lambda: metrics.show(operator.store.zones))
    # Each count has a limit of its own.
    operator.repeat(Loop("savings", counter.count_zones, TICK_SECONDS, stall_seconds=math.inf))
