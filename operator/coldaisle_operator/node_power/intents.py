"""What a zone's plan asks of each of its nodes."""

from collections.abc import Mapping
from dataclasses import dataclass

from coldaisle_cluster.node_power.records import Goal, Intent
from coldaisle_models.node_power.records import Cause, PowerPlan
from coldaisle_models.node_power.snapshot import PowerNode
from coldaisle_models.state.snapshot import NodeState

NOT_SWITCHING = Intent(Goal.RUN, "NotSwitching", "Its zone's power mode is not Switch.")
PLAN_FAILED = Intent(Goal.RUN, "PlanFailed", "The operator cannot tell which nodes are needed.")
NO_PLAN = Intent(Goal.STAY, "NoPlan", "The operator has no current plan.")

_SHORTAGES = (Cause.PENDING_POD, Cause.RESERVE, Cause.SPREADING)
_CAUSES = {
    Cause.PENDING_POD: "The pod {pod} waits for it.",
    Cause.RESERVE: "The reserve needs it.",
    Cause.SPREADING: "Replicas need it to spread.",
    Cause.TURN: "It has been off for long, and takes its turn.",
    Cause.CHEAPER: "It takes the place of a node that costs more.",
}


@dataclass(frozen=True)
class Intents:
    """Those of one plan."""

    plan: PowerPlan
    nodes: Mapping[str, PowerNode]
    """As the plan saw them."""
    asked: Mapping[str, Intent]

    @classmethod
    def of(cls, plan: PowerPlan, nodes: Mapping[str, PowerNode]) -> "Intents":
        asked = dict.fromkeys(plan.draining, Intent(Goal.DRAIN, "NotNeeded", "It is not needed."))
        asked |= dict.fromkeys(plan.stops, _STOP)
        for node, cause, pod in plan.starts:
            message = _CAUSES.get(cause, "The zone needs it.").format(pod=pod)
            asked[node] = Intent(Goal.RUN, cause, message)
        return cls(plan, nodes, asked)

    def for_node(self, name: str, state: NodeState) -> Intent:
        if state is NodeState.STOPPING:
            node = self.nodes.get(name) or PowerNode()
            # Calling a stop off is quicker than the boot of another node.
            shortages = (each.cause for each in self.plan.starts if each.cause in _SHORTAGES)
            if reason := node.obstacle or self.plan.hold or next(shortages, None):
                return Intent(Goal.STAY, reason, "The stop was called off.")
            return _STOP._replace(is_confirmed=node.state is NodeState.STOPPING)
        return self.asked.get(name) or Intent(
            Goal.STAY, self.plan.staying.get(name, "Needed"), "It stays on."
        )


_STOP = Intent(Goal.STOP, "NotNeeded", "It is empty, and not needed.")
