"""The pods on each node by label, owner, affinity, port and request, without a scan."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import NamedTuple, TypeVar

from coldaisle_cluster.objects.needs import HostPort, PodTerm
from coldaisle_cluster.objects.pods import PodInfo
from coldaisle_cluster.objects.selectors import Label, Selector, selects
from coldaisle_cluster.state.scheduling.node_table import NodeTable
from coldaisle_models.support.arrays import Floats

_ROUNDING = 1e-9

K = TypeVar("K", bound=Hashable)
L = TypeVar("L", bound=Hashable)


class _Group(NamedTuple):
    """Pods that no selector tells apart."""

    namespace: str
    labels: tuple[Label, ...]
    is_terminating: bool


class PodIndex:
    """Of the pods that are on a node. Every answer counts them by node, and must not be changed."""

    def __init__(self, pods: Iterable[PodInfo] = ()) -> None:
        self._groups: dict[_Group, Counter[str]] = {}
        self._groups_by_label: dict[Label, set[_Group]] = defaultdict(set)
        self._holders: dict[PodTerm, Counter[str]] = {}
        self._terms_by_label: dict[Label | None, set[PodTerm]] = defaultdict(set)
        """Under None are those that no label of the pod would lead to."""
        self._replicas: dict[str, Counter[str]] = {}
        self._ports: dict[HostPort, Counter[str]] = {}
        self._requested: dict[str, dict[str, float]] = defaultdict(dict)
        """By resource and node."""
        self._arrays: dict[str, tuple[NodeTable, Floats]] = {}
        """The same as `requested` last gave it."""
        for pod in pods:
            self.count(pod, 1)

    def count(self, pod: PodInfo, change: int) -> None:
        """The pod has come to its node (1) or left it (-1). Preemption's promise of one counts."""
        if not (node := pod.node or pod.nominated_node):
            return
        group = _Group(pod.namespace, pod.labels, pod.is_terminating)
        if _count_on_node(self._groups, group, node, change):
            _file(self._groups_by_label, pod.labels, group, change)
        for term in pod.needs.pod_terms:
            if _count_on_node(self._holders, term, node, change):
                _file(self._terms_by_label, _one_of(term.selector) or [None], term, change)
        if pod.owner and not pod.is_terminating:
            _count_on_node(self._replicas, pod.owner, node, change)
        for port in pod.needs.host_ports:
            _count_on_node(self._ports, port, node, change)
        self._arrays.clear()
        for resource, amount in pod.needs.requests:
            by_node = self._requested[resource]
            if (total := by_node.pop(node, 0.0) + change * amount) > _ROUNDING:
                by_node[node] = total
            elif not by_node:
                del self._requested[resource]

    def selected(
        self, selector: Selector, is_covered: Callable[[str], bool], *, live: bool
    ) -> Iterator[Counter[str]]:
        """In the covered namespaces, in parts that add up. `live` leaves out the pods that are
        shutting down."""
        groups: Iterable[_Group] = self._groups
        if labels := _one_of(selector):
            groups = (each for label in labels for each in self._groups_by_label.get(label, ()))
        for group in groups:
            is_counted = is_covered(group.namespace) and not (live and group.is_terminating)
            if is_counted and selects(selector, dict(group.labels)):
                yield self._groups[group]

    def terms_about(self, pod: PodInfo) -> Iterator[PodTerm]:
        """The pods' terms of affinity that select its labels."""
        for label in (*pod.labels, None) if self._holders else ():
            for term in self._terms_by_label.get(label, ()):
                if selects(term.selector, dict(pod.labels)):
                    yield term

    def holders(self, term: PodTerm) -> Counter[str]:
        return self._holders.get(term) or Counter()

    def replicas(self, owner: str) -> Counter[str]:
        """Its pods, but for those that are shutting down."""
        return self._replicas.get(owner) or Counter()

    def using(self, ports: Sequence[HostPort]) -> Iterator[Counter[str]]:
        """The pods with a host port that clashes with one of those, in parts."""
        return (pods for used, pods in self._ports.items() if any(map(used.clashes_with, ports)))

    def requested(self, resource: str, table: NodeTable) -> Floats:
        """The sum of the pods' requests on each node of the table."""
        if resource not in self._arrays or self._arrays[resource][0] is not table:
            self._arrays[resource] = table, table.values(self._requested.get(resource, {}))
        return self._arrays[resource][1]


def _one_of(selector: Selector) -> list[Label]:
    """Labels of which every selected pod has exactly one, if the selector names any."""
    named = [each for each in selector or () if each.operator == "In"]
    return [(named[-1].key, value) for value in named[-1].values] if named else []


def _count_on_node(counts: dict[K, Counter[str]], key: K, node: str, change: int) -> bool:
    """Change a count, and keep none that is 0. Returns whether the key has just come or gone."""
    if (by_node := counts.get(key)) is None:
        counts[key] = Counter({node: change})
        return True
    by_node[node] += change
    if not by_node[node]:
        del by_node[node]
    if not by_node:
        del counts[key]
    return not by_node


def _file(index: dict[L, set[K]], labels: Iterable[L], key: K, change: int) -> None:
    for label in labels:
        if change > 0:
            index[label].add(key)
        else:
            index[label].remove(key)
            if not index[label]:
                del index[label]
