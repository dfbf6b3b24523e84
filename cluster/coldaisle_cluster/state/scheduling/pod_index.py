"""The pods on each node by label, owner, affinity, port and request, without a scan."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence, Set
from itertools import chain
from typing import NamedTuple, TypeVar

from coldaisle_cluster.objects.needs import HostPort, PodTerm
from coldaisle_cluster.objects.pods import PodInfo
from coldaisle_cluster.objects.selectors import Label, Selector, selects
from coldaisle_cluster.state.scheduling.node_table import NodeTable
from coldaisle_models.support.arrays import Floats

_ROUNDING = 1e-9

K = TypeVar("K", bound=Hashable)
L = TypeVar("L", bound=Hashable)

Namespaces = Set[str] | Callable[[str], bool]
"""Their names or, where labels select them, a test of a name."""


class _Group(NamedTuple):
    """Pods that no selector tells apart."""

    namespace: str
    labels: tuple[Label, ...]
    is_terminating: bool


class PodIndex:
    """An index of the pods on nodes. Every answer counts them by node, and must not be changed."""

    def __init__(self, pods: Iterable[PodInfo] = ()) -> None:
        self._groups: dict[_Group, Counter[str]] = {}
        self._groups_by_label: dict[Label, set[_Group]] = defaultdict(set)
        self._groups_by_namespace: dict[str, set[_Group]] = defaultdict(set)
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
        """Add a pod (1) or remove it (-1). One that waits counts on its nominated node."""
        if not (node := pod.node or pod.nominated_node):
            return
        group = _Group(pod.namespace, pod.labels, pod.is_terminating)
        if _count_on_node(self._groups, group, node, change):
            _file(self._groups_by_label, pod.labels, group, change)
            _file(self._groups_by_namespace, [group.namespace], group, change)
        for term in pod.needs.pod_terms:
            if _count_on_node(self._holders, term, node, change):
                named = _named_labels(term.selector)
                _file(self._terms_by_label, named[-1] if named else [None], term, change)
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
        self, selector: Selector, namespaces: Namespaces, *, live: bool
    ) -> Iterator[Counter[str]]:
        """The selected pods of those namespaces, in parts that add up. `live` leaves out the pods
        that are shutting down."""
        if selector is None:
            return
        is_covered = namespaces if callable(namespaces) else namespaces.__contains__
        for group in self._shortlist(selector, namespaces):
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

    def _shortlist(self, selector: Selector, namespaces: Namespaces) -> Iterable[_Group]:
        """The fewest groups that one label, or the namespaces, show to hold every selected pod."""
        choices = [
            [self._groups_by_label.get(label, ()) for label in labels]
            for labels in _named_labels(selector)
        ]
        if not callable(namespaces):
            choices.append([self._groups_by_namespace.get(name, ()) for name in namespaces])
        if not choices:
            return self._groups
        return chain.from_iterable(min(choices, key=lambda parts: sum(map(len, parts))))


def _named_labels(selector: Selector) -> list[list[Label]]:
    """For each requirement that names values, the labels of which a selected pod has one."""
    named = (each for each in selector or () if each.operator == "In")
    return [[(each.key, value) for value in each.values] for each in named]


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
