"""Keeps a workload's replicas apart, so that no one failure takes much of it.

A node holds at most a tenth of the replicas and a rack at most half, both rounded up. Their counts
in availability zones differ by at most one, or by a tenth of the replicas. Each pod is held to the
replicas that there are with it, so the rules hold all through a burst and need no final count.

When room is short, the rack's rule yields first and the node's last.
"""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from coldaisle_models.state.fleet import Fleet
from coldaisle_models.support.arrays import Flags, Indexes

_NODES_PER_WORKLOAD = 10
_RACKS_PER_WORKLOAD = 2


def crowding(
    fleet: Fleet, siblings: Mapping[str, int], nodes: Sequence[str], numbers: Indexes, among: Flags
) -> Indexes:
    """How far one more replica would break the rules on each node. 0 where it keeps them all.

    `siblings` counts the other replicas by node, and `numbers` are those of `nodes`. Only the
    availability zones of those in `among` can take the pod, so only they set the level. Where a
    rule must yield, the rack's goes first, and the node's last.
    """
    replicas = sum(siblings.values()) + 1
    # The last place is that of any node which the fleet does not know.
    on_node = np.zeros(len(fleet.numbers) + 1, np.intp)
    on_node[fleet.numbers_of(list(siblings))] = list(siblings.values())

    def sharing(domain_of: Indexes) -> Indexes:
        counts = np.bincount(domain_of, on_node[:-1]).astype(np.intp)
        return np.append(counts[domain_of], 0).take(numbers)

    def over(counts: Indexes, most: int) -> Indexes:
        return np.maximum(counts + 1 - most, 0)

    on_offered = on_node.take(numbers)
    for index in np.flatnonzero(numbers < 0).tolist():
        on_offered[index] = siblings.get(nodes[index], 0)
    by_node = over(on_offered, math.ceil(replicas / _NODES_PER_WORKLOAD))
    by_rack = over(sharing(fleet.rack_of), math.ceil(replicas / _RACKS_PER_WORKLOAD))
    by_zone = np.zeros(len(numbers), np.intp)
    is_zoned = np.append(fleet.availability_zone_of, 0).take(numbers) > 0
    if (is_zoned & among).any():
        in_zone = sharing(fleet.availability_zone_of)
        skew = max(replicas // _NODES_PER_WORKLOAD, 1)
        by_zone = is_zoned * over(in_zone, in_zone[is_zoned & among].min() + skew)
    return (by_node * replicas + by_zone) * replicas + by_rack


def least_nodes(replicas: int) -> int:
    """The fewest nodes on which a workload keeps the rule for nodes."""
    return math.ceil(replicas / math.ceil(replicas / _NODES_PER_WORKLOAD))
