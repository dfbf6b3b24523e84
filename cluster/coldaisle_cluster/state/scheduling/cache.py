"""The nodes and the pods on them, as kube-scheduler's plugins ask about them."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from coldaisle_cluster.objects.needs import PodTerm, Spread
from coldaisle_cluster.objects.pods import PodInfo
from coldaisle_cluster.objects.selectors import Labels
from coldaisle_cluster.state.scheduling.node_table import NodeTable
from coldaisle_cluster.state.scheduling.pod_index import PodIndex
from coldaisle_cluster.state.scheduling.services import Services
from coldaisle_cluster.state.scheduling.volumes import ATTACHMENTS, Volumes
from coldaisle_models.support.arrays import Floats, Indexes

_NAME_LABEL = "kubernetes.io/metadata.name"


@dataclass(frozen=True)
class SchedulerCache:
    """All that the fit check reads. Every array has one value for each node of `nodes`."""

    nodes: NodeTable
    pods: PodIndex
    namespaces: Mapping[str, Labels] = field(default_factory=dict)
    services: Services = field(default_factory=Services)
    volumes: Volumes = field(default_factory=Volumes)
    _changes: Sequence[tuple[int, PodIndex]] = ()
    """Pods that are taken to have come (1) or gone (-1)."""

    def supposing(
        self, added: Iterable[PodInfo] = (), gone: Iterable[PodInfo] = ()
    ) -> "SchedulerCache":
        """The cluster with more pods and without others, at a cost that grows only with those."""
        changes = [
            (sign, PodIndex(map(self.volumes.with_attachments, pods)))
            for sign, pods in ((1, added), (-1, gone))
        ]
        return replace(self, _changes=(*self._changes, *changes))

    def free(self, resource: str) -> Floats:
        """What no pod has requested of it."""
        if resource.startswith(ATTACHMENTS):
            free = self.nodes.values(self.volumes.limits.get(resource[len(ATTACHMENTS) :], {}))
        else:
            free = self.nodes.allocatable(resource)
        for sign, index in self._indexes():
            free = free - sign * index.requested(resource, self.nodes)
        return free

    def count(self, pods_in: Callable[[PodIndex], Iterable[Counter[str]]]) -> Indexes:
        """How many of the pods that an index finds are on each node."""
        counts = (
            sign * self.nodes.count(node for part in pods_in(index) for node in part.elements())
            for sign, index in self._indexes()
        )
        return np.sum(list(counts), 0)

    def selected_by(self, *terms: PodTerm) -> Indexes:
        """The pods that all those terms of affinity select, even while they shut down."""
        selectors = [term.selector for term in terms]
        selector = None if None in selectors else tuple(r for s in selectors for r in s or ())

        def is_covered(namespace: str) -> bool:
            return all(self.covers(term, namespace) for term in terms)

        named = [term.namespaces for term in terms if term.namespace_selector is None]
        namespaces = set(filter(is_covered, named[0])) if named else is_covered
        return self.count(lambda index: index.selected(selector, namespaces, live=False))

    def spread_among(self, pod: PodInfo, spread: Spread) -> Indexes:
        """The pods that count for one of its topology spread constraints."""
        # An empty selector counts no pod here, unlike anywhere else.
        selector = spread.selector or None
        return self.count(lambda index: index.selected(selector, {pod.namespace}, live=True))

    def terms_about(self, pod: PodInfo) -> list[PodTerm]:
        """The other pods' terms of affinity that select it."""
        terms = {term: None for _, index in self._indexes() for term in index.terms_about(pod)}
        return [term for term in terms if self.covers(term, pod.namespace)]

    def holders(self, term: PodTerm) -> Indexes:
        """The pods that have that term of affinity."""
        return self.count(lambda index: [index.holders(term)])

    def covers(self, term: PodTerm, namespace: str) -> bool:
        return term.covers(namespace, self.namespaces.get(namespace) or {_NAME_LABEL: namespace})

    def siblings(self, pod: PodInfo) -> Mapping[str, int]:
        """By node, the pods that kube-scheduler would by default keep apart from this one."""
        if pod.waives_spreading or not pod.is_workload:
            return {}
        owner = pod.owner if pod.is_replica else None
        if owner and not self._changes:
            return self.pods.replicas(owner)
        selector, siblings = None if owner else self.services.selector_of(pod), Counter[str]()
        for sign, index in self._indexes() if owner or selector else ():
            behind_services = index.selected(selector, {pod.namespace}, live=True)
            for part in [index.replicas(owner)] if owner else behind_services:
                (siblings.update if sign > 0 else siblings.subtract)(part)
        return +siblings

    def _indexes(self) -> Iterator[tuple[int, PodIndex]]:
        yield 1, self.pods
        yield from self._changes
