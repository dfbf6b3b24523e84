"""Node power, for Prometheus."""

from collections import Counter
from collections.abc import Mapping

from coldaisle_cluster.node_power.steps import has_failed
from coldaisle_cluster.objects.nodes import NodeInfo
from coldaisle_cluster.objects.power_marks import AWAY
from coldaisle_cluster.process.metrics import Registry, show, start_at_zero
from coldaisle_cluster.resources import NodePower
from coldaisle_models.node_power.records import PowerPlan
from coldaisle_models.state.snapshot import NodeState


class PowerMetrics:
    def __init__(self, registry: Registry) -> None:
        gauge = registry.gauge
        self._nodes = gauge("power_nodes", "Nodes with a NodePower, by state.", "zone", "state")
        self._off = gauge("node_off_info", "A node that is down on purpose.", "node", "state")
        self._failed = gauge(
            "node_power_failure_info",
            "A node that has Failed, or is stopped and cannot be started.",
            "node",
            "reason",
        )
        self._steps = registry.counter(
            "power_steps", "Nodes that came to a state.", "zone", "state"
        )
        self._saved_watts = gauge(
            "power_saved_watts", "The estimated facility power that stopped nodes save.", "zone"
        )
        self._further_watts = gauge(
            "power_further_watts", "What stopping the other unneeded nodes would save.", "zone"
        )
        self._saved_kwh = registry.counter(
            "power_saved_kwh", "The estimated facility energy that stopped nodes saved.", "zone"
        )

    def show_nodes(
        self, powers: Mapping[str, NodePower], nodes: Mapping[str, NodeInfo], ban: str | None
    ) -> None:
        """`ban` is why the operator may start no node, if it may not."""
        zones = {name: nodes[name].annotated.location.zone for name in powers if name in nodes}
        counts = Counter((zone, powers[name].state) for name, zone in zones.items())
        show(self._nodes, {(z, s): counts[z, s] for z in set(zones.values()) for s in NodeState})
        show(self._off, {(n, each.state): 1 for n, each in powers.items() if each.state in AWAY})
        failures = {name: each.status.reason for name, each in powers.items() if has_failed(each)}
        if ban:
            failures |= {name: ban for name, each in powers.items() if each.state in AWAY}
        show(self._failed, dict.fromkeys(failures.items(), 1))

    def show_plans(self, plans: Mapping[str, PowerPlan]) -> None:
        show(self._saved_watts, {zone: plan.saved_watts for zone, plan in plans.items()})
        show(self._further_watts, {zone: plan.further_watts for zone, plan in plans.items()})
        for zone in plans:
            start_at_zero(self._steps, NodeState, zone)

    def count_saving(self, zone: str, kwh: float) -> None:
        self._saved_kwh.labels(zone).inc(kwh)

    def count_step(self, node: NodeInfo | None, state: NodeState) -> None:
        if node:
            self._steps.labels(node.annotated.location.zone, state).inc()
