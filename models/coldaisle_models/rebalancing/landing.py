"""Where the extender would put a replacement, and whether a pod may be evicted toward that node."""

import numpy as np

from coldaisle_models.placement.decide import Decision, Pod, decide
from coldaisle_models.placement.judge import Limit
from coldaisle_models.placement.spreading import crowding
from coldaisle_models.rebalancing.moves import Offer
from coldaisle_models.state.demand import Demand
from coldaisle_models.state.fleet import Fleet


def landing(fleet: Fleet, demand: Demand, offer: Offer, source: str) -> str | None:
    """The node that the extender would choose, if that is certain and the node is acceptable."""
    decision = _decide(fleet, demand, offer)
    best = decision.best(decision.passes)
    if best is None or decision.has_rival_wishes:
        return None
    return offer.nodes[best] if _is_acceptable(fleet, decision, offer, source, best) else None


def is_acceptable(fleet: Fleet, demand: Demand, offer: Offer, source: str, node: str) -> bool:
    """Whether a move to that one of the offered nodes would keep placement's rules."""
    decision = _decide(fleet, demand, offer)
    return _is_acceptable(fleet, decision, offer, source, offer.nodes.index(node))


def _decide(fleet: Fleet, demand: Demand, offer: Offer) -> Decision:
    return decide(fleet, Pod(demand, offer.siblings, offer.preferences, offer.company), offer.nodes)


def _is_acceptable(fleet: Fleet, decision: Decision, offer: Offer, source: str, at: int) -> bool:
    """Placement's rules yield so that no pod waits. A running pod can stay, so here they do not.

    The redline is left to the caller: a node that heats a hot inlet may be the least bad by far.
    """
    is_over_a_limit = decision.broken[at] > Limit.REDLINE or decision.setbacks["Reserve"][at]
    if is_over_a_limit or not decision.fresh[at]:
        return False
    if not offer.siblings:
        return True
    # Where a workload cannot keep the spreading rules, as in one rack, it must get no worse.
    nodes, among = [*offer.nodes, source], np.append(decision.eligible, True)
    crowded = crowding(fleet, offer.siblings, nodes, fleet.numbers_of(nodes), among)
    return bool(crowded[at] <= crowded[-1])
