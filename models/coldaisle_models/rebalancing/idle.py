"""Which empty nodes may be powered off.

A tainted, cordoned or unready node can stay on the list, but cannot join it. A node leaves the list
when the reserve runs short or cooling fails.
"""

import math
from collections.abc import Collection

from coldaisle_models.placement.judge import judge
from coldaisle_models.state.demand import Demand
from coldaisle_models.state.zone import ZoneState


def reserve_size(state: ZoneState) -> int:
    servers = int(state.physics.is_server.sum())
    return math.ceil(round(state.policy.rebalancing.reserve_share * servers, 6))


def idle_nodes(
    state: ZoneState, allowed: Collection[str], usable: Collection[str], before: Collection[str]
) -> list[str]:
    """The empty nodes among the `allowed` ones, but for the reserve.

    A node that is not `usable` counts only if it was idle `before`: otherwise it is broken or
    in someone else's hands. The reserve takes first the nodes that were not idle, so that none is
    switched on and off by turns, then those that are still on, and then the cheapest to use.
    """
    rows = zip(
        state.physics.locations,
        state.workload_pods,
        judge(state, Demand.requesting(1)).cost_watts,
        strict=True,
    )
    empty = sorted(
        (where.node in before, where.node not in usable, cost_watts, where.node)
        for where, pods, cost_watts in rows
        if pods < 1 and where.node in allowed and (where.node in usable or where.node in before)
    )
    return sorted(node for *_, node in empty[reserve_size(state) :])
