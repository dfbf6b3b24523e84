"""Finds the pods that a selector selects, and the selectors that select a pod, without a scan."""

from collections import Counter, defaultdict
from collections.abc import Container, Hashable, Iterable, Iterator
from typing import NamedTuple, TypeVar

from coldaisle_cluster.objects.needs import PodTerm
from coldaisle_cluster.objects.pods import PodFacts
from coldaisle_cluster.objects.selectors import Label, Selector, selects

K = TypeVar("K", bound=Hashable)
L = TypeVar("L", bound=Hashable)


class _Group(NamedTuple):
    """Pods that no selector tells apart."""

    namespace: str
    labels: tuple[Label, ...]
    is_terminating: bool


class PodIndex:
    """Of the pods that are on a node. Every answer counts them by node, and must not be changed."""

    def __init__(self) -> None:
        self._groups: dict[_Group, Counter[str]] = {}
        self._groups_by_label: dict[Label, set[_Group]] = defaultdict(set)
        self._holders: dict[PodTerm, Counter[str]] = {}
        self._terms_by_label: dict[Label | None, set[PodTerm]] = defaultdict(set)
        """Under None are those that no label of the pod would lead to."""

    def count(self, pod: PodFacts, node: str, change: int) -> None:
        """The pod has come to the node (1) or left it (-1)."""
        group = _Group(pod.namespace, pod.labels, pod.is_terminating)
        if count_on_node(self._groups, group, node, change):
            _file(self._groups_by_label, pod.labels, group, change)
        for term in pod.scored_terms:
            if count_on_node(self._holders, term, node, change):
                _file(self._terms_by_label, _one_of(term.selector) or [None], term, change)

    def selected(
        self, selector: Selector, namespaces: Container[str], *, live: bool
    ) -> Iterator[Counter[str]]:
        """In parts that add up. `live` leaves out the pods that are shutting down."""
        groups: Iterable[_Group] = self._groups
        if labels := _one_of(selector):
            groups = (each for label in labels for each in self._groups_by_label.get(label, ()))
        for group in groups:
            is_counted = group.namespace in namespaces and not (live and group.is_terminating)
            if is_counted and selects(selector, dict(group.labels)):
                yield self._groups[group]

    def terms_about(self, pod: PodFacts) -> Iterator[tuple[PodTerm, Counter[str]]]:
        """The other pods' scored terms that select its labels, each with its holders."""
        for label in (*pod.labels, None) if self._holders else ():
            for term in self._terms_by_label.get(label, ()):
                if selects(term.selector, dict(pod.labels)):
                    yield term, self._holders[term]


def _one_of(selector: Selector) -> list[Label]:
    """Labels of which every selected pod has exactly one, if the selector names any."""
    named = [each for each in selector or () if each.operator == "In"]
    return [(named[-1].key, value) for value in named[-1].values] if named else []


def count_on_node(counts: dict[K, Counter[str]], key: K, node: str, change: int) -> bool:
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
