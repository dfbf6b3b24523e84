"""The one check of whether a pod fits a node: kube-scheduler's filters, with their reasons."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from coldaisle_cluster.objects.needs import Needs, Spread
from coldaisle_cluster.objects.pods import PodInfo
from coldaisle_cluster.objects.selectors import selects
from coldaisle_cluster.state.scheduling.cache import SchedulerCache
from coldaisle_cluster.state.scheduling.node_table import NodeTable
from coldaisle_models.support.arrays import Flags

_SLACK = 1e-6

_Filter = tuple[str, Flags]
"""A reason, and the nodes to which it does not apply."""


@dataclass(frozen=True)
class Fit:
    table: NodeTable
    passed: Mapping[str, Flags]
    """By each reason to refuse a node, the nodes of the table that it does not rule out."""

    @property
    def feasible(self) -> Flags:
        return np.logical_and.reduce(list(self.passed.values()))

    @property
    def nodes(self) -> list[str]:
        """Those on which the pod fits."""
        return self.table.names(self.feasible)

    def reason(self, node: str) -> str | None:
        """The first reason why the pod does not fit there. None if it does."""
        if (number := self.table.numbers.get(node)) is None:
            return "no such node"
        return next((why for why, passed in self.passed.items() if not passed[number]), None)


def check_fit(cache: SchedulerCache, pod: PodInfo) -> Fit:
    """Where the pod could go. It must not be in the cache itself.

    Device claims, and volumes that the cache does not have, rule out no node.
    """
    passed: dict[str, Flags] = {}
    for reason, nodes in (*_by_node(cache, pod), *_by_other_pods(cache, pod)):
        passed[reason] = nodes & passed.get(reason, True)
    return Fit(cache.nodes, passed)


def _by_node(cache: SchedulerCache, pod: PodInfo) -> Iterator[_Filter]:
    table, needs = cache.nodes, pod.needs
    yield "cordoned", ~table.unschedulable | needs.tolerates_cordon
    yield "untolerated taint", table.tolerated(needs.tolerations)
    yield "node affinity or selector", table.matching(needs.node_selectors)
    for volume in cache.volumes.of(pod):
        yield "volume node affinity", table.matching(volume.node_selectors)
    for resource, amount in cache.volumes.with_attachments(pod).needs.requests:
        if amount:
            yield f"insufficient {resource}", cache.free(resource) >= amount - _SLACK


def _by_other_pods(cache: SchedulerCache, pod: PodInfo) -> Iterator[_Filter]:
    needs = pod.needs
    if ports := needs.host_ports:
        yield "host port in use", cache.count(lambda index: index.using(ports)) == 0
    # Required anti-affinity, the one kind of term that is not scored, binds both ways.
    own = [(term, cache.selected_by(term)) for term in needs.pod_terms if not term.is_scored]
    held = [(term, cache.holders(term)) for term in cache.terms_about(pod) if not term.is_scored]
    for term, pods in (*own, *held):
        yield "pod anti-affinity", cache.nodes.in_domain(term.topology_key, pods) == 0
    yield from (("pod affinity", nodes) for nodes in _near_enough(cache, pod))
    for spread in needs.spreads:
        if spread.is_required:
            yield "topology spread", _within_skew(cache, pod, spread)


def _near_enough(cache: SchedulerCache, pod: PodInfo) -> Iterator[Flags]:
    """Only a pod that matches every term counts. The first of its kind may go anywhere."""
    terms = [each for each in pod.needs.pod_terms if each.is_required and each.weight > 0]
    if not terms:
        return
    pods, labels = cache.selected_by(*terms), dict(pod.labels)
    counts = [cache.nodes.in_domain(term.topology_key, pods) for term in terms]
    is_first = not np.any(counts) and all(
        cache.covers(term, pod.namespace) and selects(term.selector, labels) for term in terms
    )
    for term, count in zip(terms, counts, strict=True):
        yield cache.nodes.has_label(term.topology_key) if is_first else count > 0


def _within_skew(cache: SchedulerCache, pod: PodInfo, spread: Spread) -> Flags:
    table, key = cache.nodes, spread.topology_key
    eligible = spread_nodes(table, pod.needs, spread)
    counts = table.in_domain(key, cache.spread_among(pod, spread) * eligible)
    domains = len(np.unique(table.domains(key)[eligible]))
    least = counts[eligible].min() if domains >= spread.min_domains else 0
    most = least + spread.max_skew - selects(spread.selector, dict(pod.labels))
    return table.has_label(key) & (counts <= most)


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
        tests.append(table.tolerated(needs.tolerations))
    return np.logical_and.reduce(tests)
