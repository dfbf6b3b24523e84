"""The soft wishes that kube-scheduler would weigh for a pod, as points for each node.

Each follows one of its score plugins up to a rising function. So a node that has the most points by
every wish is one that the scheduler would choose, whatever the plugins' weights.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from coldaisle_cluster.objects.needs import PodTerm
from coldaisle_cluster.objects.pods import PodInfo
from coldaisle_cluster.state.scheduling.cache import SchedulerCache
from coldaisle_cluster.state.scheduling.fit import spread_nodes
from coldaisle_cluster.state.scheduling.node_table import NodeTable
from coldaisle_models.placement.decide import Amounts
from coldaisle_models.support.arrays import Floats, Indexes

_Counted = Sequence[tuple[PodTerm, Indexes]]
"""Terms of affinity, each with a count of pods on every node."""


class Preferences(NamedTuple):
    """Points for each of the offered nodes. More is better."""

    wishes: list[Amounts]
    """By each of the pod's soft wishes, and by other pods' wish to keep it away."""
    company: Amounts | None
    """By other pods' wish to have it near. None if none has."""


def preferences(cache: SchedulerCache, pod: PodInfo, nodes: Sequence[str]) -> Preferences:
    """The pod's points on those nodes. One that the cache does not have yet gets the fewest."""
    held = [(term, cache.holders(term)) for term in cache.terms_about(pod) if term.is_scored]
    drawing = [each for each in held if each[0].weight > 0]
    wishes = list(_wishes(cache, pod, [each for each in held if each[0].weight < 0]))
    if not (wishes or drawing):
        return Preferences([], None)
    numbers = cache.nodes.numbers_of(nodes)

    def offered(points: Amounts) -> Amounts:
        return np.append(points, points.min(initial=0)).take(numbers)

    company = offered(_affinity_points(cache.nodes, drawing)) if drawing else None
    return Preferences(list(map(offered, wishes)), company)


def _wishes(cache: SchedulerCache, pod: PodInfo, repelling: _Counted) -> Iterator[Floats | Indexes]:
    table, needs = cache.nodes, pod.needs
    if table.has_soft_taints:
        yield -table.untolerated(needs.tolerations, "PreferNoSchedule")
    if preferred := needs.preferred_nodes:
        yield np.sum([weight * table.matching(((term,),)) for weight, term in preferred], 0)
    own = [(term, cache.selected_by(term)) for term in needs.pod_terms if not term.is_required]
    if terms := [*own, *repelling]:
        yield _affinity_points(table, terms)
    for spread in needs.spreads:
        if not spread.is_required:
            key, pods = spread.topology_key, cache.spread_among(pod, spread)
            counts = table.in_domain(key, pods * spread_nodes(table, needs, spread))
            yield np.where(table.has_label(key), -counts, -1 - counts.max(initial=0))


def _affinity_points(table: NodeTable, terms: _Counted) -> Floats:
    return np.sum(
        [term.weight * table.in_domain(term.topology_key, pods) for term, pods in terms], 0
    )
