"""Takes a step of rebalancing as often as new readings come."""

from coldaisle_cluster.process.loops import Loop
from coldaisle_operator.context import Operator
from coldaisle_operator.rebalancing.metrics import RebalancingMetrics
from coldaisle_operator.rebalancing.rebalancer import Rebalancer


def register(operator: Operator) -> None:
    rebalancer = Rebalancer(operator, RebalancingMetrics(operator.metrics))

    async def rebalance() -> None:
        if operator.is_informed and not operator.watch_problems():
            await rebalancer.step()

    interval_seconds = operator.settings.telemetry.collect_interval_seconds
    operator.repeat(Loop("rebalance", rebalance, interval_seconds))
