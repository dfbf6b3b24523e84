"""The soft wishes that kube-scheduler would weigh for a pod, as points for each node.

Each follows one of its score plugins up to a rising function. So a node that has the most points by
every wish is one that the scheduler would choose, whatever the plugins' weights.
"""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from coldaisle_cluster.objects.needs import Needs, PodTerm, Spread
from coldaisle_cluster.state.node_table import NodeTable
from coldaisle_models.support.arrays import Flags, Floats, Indexes

Counted = Sequence[tuple[PodTerm, Indexes]]
"""Terms of affinity, each with a count of pods on every node."""


def preference_points(
    table: NodeTable,
    needs: Needs,
    own: Counted,
    held: Counted,
    spread_pods: Callable[[Spread], Indexes],
) -> Iterator[Floats | Indexes]:
    """An array for each wish, which follows the table. More is better.

    `own` has the pod's preferred terms with the pods that they select. `held` has other pods'
    scored terms about it with their holders, of which those that repel count here. `spread_pods`
    counts a spread's pods by node.
    """
    if table.has_soft_taints:
        yield -table.untolerated(needs.tolerations, "PreferNoSchedule")
    if preferred := needs.preferred_nodes:
        yield np.sum([weight * table.matching(((term,),)) for weight, term in preferred], 0)
    if terms := [*own, *((term, pods) for term, pods in held if term.weight < 0)]:
        yield _affinity_points(table, terms)
    for spread in needs.spreads:
        if not spread.is_required:
            key, pods = spread.topology_key, spread_pods(spread)
            counts = table.in_domain(key, pods * spread_nodes(table, needs, spread))
            yield np.where(table.has_label(key), -counts, -1 - counts.max(initial=0))


def company_points(table: NodeTable, held: Counted) -> Floats | None:
    """By the terms of `held` that draw the pod to other pods. None if there are none."""
    terms = [(term, pods) for term, pods in held if term.weight > 0]
    return _affinity_points(table, terms) if terms else None


def _affinity_points(table: NodeTable, terms: Counted) -> Floats:
    return np.sum(
        [term.weight * table.in_domain(term.topology_key, pods) for term, pods in terms], 0
    )


def spread_nodes(table: NodeTable, needs: Needs, spread: Spread) -> Flags:
    """The nodes whose pods count for one of a pod's topology spread constraints."""
    tests = [
        table.has_label(each.topology_key)
        for each in needs.spreads
        if each.is_required == spread.is_required
    ]
    if spread.honours_affinity:
        tests.append(table.matching(needs.node_selectors))
    if spread.honours_taints:
        tests.append(table.untolerated(needs.tolerations, "NoSchedule", "NoExecute") == 0)
    return np.logical_and.reduce(tests)
