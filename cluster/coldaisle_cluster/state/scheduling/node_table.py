"""The nodes as arrays. Pod after pod asks the same of every node."""

from collections.abc import Iterable, Mapping
from functools import lru_cache
from itertools import repeat

import numpy as np

from coldaisle_cluster.objects.needs import Toleration
from coldaisle_cluster.objects.nodes import NodeInfo
from coldaisle_cluster.objects.selectors import NodeSelector, all_select
from coldaisle_models.support.arrays import Flags, Floats, Indexes

_MOST_ANSWERS = 256


class NodeTable:
    """The nodes, with cached answers about them.

    Every array has one value for each node. Answers are kept, so callers must not change one.
    """

    def __init__(self, nodes: Mapping[str, NodeInfo]) -> None:
        self.numbers = {name: number for number, name in enumerate(nodes)}
        self._nodes = list(nodes.values())
        self._names = np.array(list(nodes), object)
        effects = {taint.effect for node in self._nodes for taint in node.taints}
        self.has_soft_taints = "PreferNoSchedule" in effects
        self.unschedulable: Flags = np.fromiter((n.is_unschedulable for n in self._nodes), bool)
        self.allocatable = lru_cache(_MOST_ANSWERS)(self._allocatable)
        self.matching = lru_cache(_MOST_ANSWERS)(self._matching)
        self.untolerated = lru_cache(_MOST_ANSWERS)(self._untolerated)
        self.domains = lru_cache(_MOST_ANSWERS)(self._domains)

    def names(self, chosen: Flags) -> list[str]:
        return self._names[chosen].tolist()

    def numbers_of(self, names: Iterable[str]) -> Indexes:
        """Each node's number, or -1 for one that is not in the table."""
        return np.fromiter(map(self.numbers.get, names, repeat(-1)), np.intp)

    def count(self, names: Iterable[str]) -> Indexes:
        """How often each node is named."""
        return np.bincount(self.numbers_of(names) + 1, minlength=len(self._nodes) + 1)[1:]

    def values(self, by_node: Mapping[str, float]) -> Floats:
        """Those values as an array, with 0 for every other node."""
        values = np.zeros(len(self._nodes) + 1)
        values[self.numbers_of(by_node)] = list(by_node.values())
        return values[:-1]

    def tolerated(self, tolerations: tuple[Toleration, ...]) -> Flags:
        """The nodes without a taint that keeps such a pod off."""
        return self.untolerated(tolerations, "NoSchedule", "NoExecute") == 0

    def has_label(self, key: str) -> Flags:
        return self.domains(key) > 0

    def in_domain(self, key: str, values: Indexes) -> Floats:
        """The sum over the nodes that share a node's value of that label. 0 without the label."""
        domains = self.domains(key)
        return np.where(self.has_label(key), np.bincount(domains, values)[domains], 0.0)

    def _allocatable(self, resource: str) -> Floats:
        return np.fromiter((each.allocatable.get(resource, 0.0) for each in self._nodes), float)

    def _matching(self, selectors: tuple[NodeSelector, ...]) -> Flags:
        matches = (all_select(selectors, each.name, each.labels) for each in self._nodes)
        return np.fromiter(matches, bool)

    def _untolerated(self, tolerations: tuple[Toleration, ...], *effects: str) -> Indexes:
        """How many taints with those effects are not tolerated."""
        return self.count(
            node.name
            for node in self._nodes
            for taint in node.taints
            if taint.effect in effects and not any(each.tolerates(taint) for each in tolerations)
        )

    def _domains(self, key: str) -> Indexes:
        """A number for each value of the label, and 0 for none."""
        numbers: dict[str | None, int] = {None: 0}
        values = (node.labels.get(key) for node in self._nodes)
        return np.array([numbers.setdefault(value, len(numbers)) for value in values], np.intp)
