"""Where kube-scheduler could put a pod's replacement, and what the extender would be told of it."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from coldaisle_cluster.objects.needs import PodTerm, Spread
from coldaisle_cluster.objects.selectors import selects
from coldaisle_cluster.state.preferences import (
    Counted,
    company_points,
    preference_points,
    spread_nodes,
)
from coldaisle_models.rebalancing.moves import Move, Offer
from coldaisle_models.support.arrays import Flags, Floats, Indexes
from coldaisle_operator.rebalancing.census import Census, TermWithPods
from coldaisle_operator.rebalancing.records import PodRecord

_SLACK = 1e-9


class Replacement:
    """The pod that will follow `pod`, once the `earlier` moves have been made.

    With `lingering`, the evicted pods are still shutting down. They then hold their resources and
    count for affinity, but not for spreading. Arrays follow the census's table of nodes.
    """

    def __init__(
        self, census: Census, pod: PodRecord, earlier: Sequence[Move], *, lingering: bool
    ) -> None:
        self._census, self._table = census, census.table
        self._pod, self._needs = pod.replacement, pod.replacement.needs
        self._lingering = lingering
        self._moved: dict[str, str | None] = {move.pod.uid: move.destination for move in earlier}
        self._moved[pod.facts.uid] = None

    def offer(self) -> Offer:
        own = [(term, self._census.selected_by(term)) for term in self._needs.pod_terms]
        others = list(self._census.terms_about(self._pod))
        feasible = np.logical_and.reduce([self._room(), *self._filters(own + others)])
        preferred = self._counted(each for each in own if not each[0].is_required)
        held = self._counted(each for each in others if each[0].is_scored)
        wishes = preference_points(self._table, self._needs, preferred, held, self._spread_pods)
        company = company_points(self._table, held)
        return Offer(
            self._table.names(feasible),
            [points[feasible] for points in wishes],
            Counter(self._nodes_of(self._census.siblings(self._pod), live=True)),
            None if company is None else company[feasible],
        )

    def _counted(self, terms: Iterable[TermWithPods]) -> Counted:
        return [(term, self._table.count(self._nodes_of(pods))) for term, pods in terms]

    def _room(self) -> Flags:
        """What each node alone decides: whether it takes the pod, and has its resources free."""
        return (
            self._census.schedulable
            & (self._table.untolerated(self._needs.tolerations, "NoSchedule", "NoExecute") == 0)
            & self._table.matching(self._needs.node_selectors)
            & self._fits()
            & self._has_free_ports()
        )

    def _filters(self, terms: Iterable[TermWithPods]) -> Iterator[Flags]:
        for volume in self._census.volumes_of(self._pod):
            yield self._table.matching(volume.node_selectors if volume else ((),))
        for term, pods in terms:
            if term.is_required and term.weight < 0:
                yield self._near(pods, term) == 0
        yield from self._keeps_together()
        yield from (self._spreads(each) for each in self._needs.spreads if each.is_required)

    def _fits(self) -> Flags:
        census, numbers = self._census, self._table.numbers
        wanted = {name: amount for name, amount in census.requests(self._pod).items() if amount}
        left = {name: census.free[name] - amount for name, amount in wanted.items()}
        for uid, destination in self._moved.items():
            pod = census.pods[uid]
            for name, amount in census.requests(pod.replacement).items():
                if name in left and destination in numbers:
                    left[name][numbers[destination]] -= amount
            for name, amount in census.requests(pod).items():
                if name in left and pod.node in numbers and not self._lingering:
                    left[name][numbers[pod.node]] += amount
        return np.min(list(left.values()), axis=0) >= -_SLACK

    def _has_free_ports(self) -> Flags:
        ours = self._needs.host_ports
        rivals = (
            pod
            for pod in (self._census.with_host_ports if ours else ())
            if any(theirs.clashes_with(port) for theirs in pod.needs.host_ports for port in ours)
        )
        return self._table.count(self._nodes_of(rivals)) == 0

    def _keeps_together(self) -> Iterator[Flags]:
        """Only a pod that matches every term counts. The first of its kind may go anywhere."""
        terms = [each for each in self._needs.pod_terms if each.is_required and each.weight > 0]
        if not terms:
            return
        pods = [pod for pod in self._census.selected_by(terms[0]) if self._match(terms, pod)]
        counts = [self._near(pods, term) for term in terms]
        is_first = not np.any(counts) and self._match(terms, self._pod)
        for term, count in zip(terms, counts, strict=True):
            yield self._table.has_label(term.topology_key) if is_first else count > 0

    def _spreads(self, spread: Spread) -> Flags:
        key, eligible = spread.topology_key, spread_nodes(self._table, self._needs, spread)
        counts = self._table.in_domain(key, self._spread_pods(spread) * eligible)
        domains = len(np.unique(self._table.domains(key)[eligible]))
        least = counts[eligible].min() if domains >= spread.min_domains else 0
        most = least + spread.max_skew - selects(spread.selector, self._pod.labels)
        return self._table.has_label(key) & (counts <= most)

    def _spread_pods(self, spread: Spread) -> Indexes:
        """The selected pods on each node."""
        # An empty selector counts no pod here, unlike anywhere else.
        pods = self._census.selected(self._pod.namespace, spread.selector or None)
        return self._table.count(self._nodes_of(pods, live=True))

    def _match(self, terms: Iterable[PodTerm], pod: PodRecord) -> bool:
        return all(
            self._census.covers(term, pod.namespace) and selects(term.selector, pod.labels)
            for term in terms
        )

    def _near(self, pods: Iterable[PodRecord], term: PodTerm) -> Floats:
        """How many of the pods are in each node's domain."""
        return self._table.in_domain(term.topology_key, self._table.count(self._nodes_of(pods)))

    def _nodes_of(self, pods: Iterable[PodRecord], *, live: bool = False) -> Iterator[str]:
        """A node for each pod and each replacement. `live` leaves out those that shut down."""
        for pod in pods:
            is_moved = pod.facts.uid in self._moved
            is_there = self._lingering or not is_moved
            is_counted = is_there and not (live and (is_moved or pod.facts.is_terminating))
            for name in (pod.node if is_counted else None, self._moved.get(pod.facts.uid)):
                if name and name in self._table.numbers:
                    yield name
