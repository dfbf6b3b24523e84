"""The node that a pod got, beside the one that Coldaisle would have given it."""

from collections.abc import Sequence
from typing import NamedTuple

from coldaisle_models.placement.decide import Pod, added_facility_watts, decide
from coldaisle_models.placement.judge import Limit
from coldaisle_models.state.fleet import Fleet

_BREACHES = {
    Limit.REDLINE: "is too hot",
    Limit.RACK_CAP: "puts its rack over the power cap",
    Limit.CEILING: "is over the utilization ceiling",
}


class Comparison(NamedTuple):
    """A pod's actual node and Coldaisle's choice.

    Watts are what the pod is predicted to add in server and cooling power.
    """

    actual: str
    actual_watts: float
    chosen: str | None
    """None where strict mode would have left the pod pending."""
    chosen_watts: float
    breach: Limit | None
    """Why Coldaisle would have refused the actual node."""

    @property
    def outcome(self) -> str:
        if self.breach:
            return "refused_node"
        return "same_node" if self.chosen == self.actual else "other_node"

    def __str__(self) -> str:
        actual = f"On {self.actual} the pod adds a predicted {self.actual_watts:.0f} W"
        breach = f", and that node {_BREACHES[self.breach]}" if self.breach else ""
        choice = f"chosen {self.chosen}, at {self.chosen_watts:.0f} W"
        return f"{actual}{breach}. Coldaisle would have {choice if self.chosen else 'let it wait'}."


def compare(fleet: Fleet, pod: Pod, nodes: Sequence[str]) -> Comparison:
    """Decide where the pod would have gone, and compare that with its actual node.

    `fleet` does not have the pod yet. The actual node is first, and stands if none is better.
    """
    decision = decide(fleet, pod, nodes)
    best = decision.best(decision.passes)
    cost, handicap = decision.cost_watts, decision.handicap
    if best and (handicap[0], cost[0]) <= (handicap[best], cost[best]):
        best = 0
    watts = added_facility_watts(fleet, pod.demand, nodes)
    return Comparison(
        actual=nodes[0],
        actual_watts=float(watts[0]),
        chosen=None if best is None else decision.nodes[best],
        chosen_watts=float(watts[best or 0]),
        breach=None if decision.passes[0] else decision.firmest_broken(0),
    )
