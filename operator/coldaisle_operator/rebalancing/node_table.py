"""The nodes as arrays. A plan asks the same of every node hundreds of times."""

from collections.abc import Iterable, Mapping
from functools import cache

import numpy as np

from coldaisle_cluster.needs import Toleration
from coldaisle_cluster.selectors import NodeSelector, all_select
from coldaisle_models.arrays import Flags, Floats, Indexes
from coldaisle_operator.rebalancing.records import NodeRecord


class NodeTable:
    """Every array has one value for each node. Answers are kept, so callers must not change one."""

    def __init__(self, nodes: Mapping[str, NodeRecord]) -> None:
        self.numbers = {name: number for number, name in enumerate(nodes)}
        self._nodes = list(nodes.values())
        self._names = np.array(list(nodes), object)
        self.schedulable = np.array([node.is_schedulable for node in self._nodes], bool)
        self.matching = cache(self._matching)
        self.untolerated = cache(self._untolerated)
        self.domains = cache(self._domains)

    def names(self, chosen: Flags) -> list[str]:
        return self._names[chosen].tolist()

    def count(self, names: Iterable[str]) -> Indexes:
        """How often each node is named."""
        numbers = np.array([self.numbers[name] for name in names], np.intp)
        return np.bincount(numbers, minlength=len(self._nodes))

    def has_label(self, key: str) -> Flags:
        return self.domains(key) > 0

    def in_domain(self, key: str, values: Indexes) -> Floats:
        """The sum over the nodes that share a node's value of that label. 0 without the label."""
        domains = self.domains(key)
        return np.where(self.has_label(key), np.bincount(domains, values)[domains], 0.0)

    def _matching(self, selectors: tuple[NodeSelector, ...]) -> Flags:
        return np.array([all_select(selectors, each.name, each.labels) for each in self._nodes])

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
