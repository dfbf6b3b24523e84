"""What kube-scheduler reads of a node, and whether the node is down."""

import sys
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from coldaisle_cluster.api.client import Json
from coldaisle_cluster.objects.needs import Taint, taints_of
from coldaisle_cluster.objects.quantities import parse_amount
from coldaisle_cluster.objects.selectors import Labels
from coldaisle_models.state.fleet import Traits

AVAILABILITY_ZONE_LABEL = "topology.kubernetes.io/zone"

_FEW = 1 / 3
"""Of the nodes. What more of them have is not scarce."""

_MUCH_LARGER = 1.4


@dataclass(frozen=True, slots=True)
class NodeFacts:
    name: str
    labels: Labels
    taints: tuple[Taint, ...]
    allocatable: Mapping[str, float]
    is_unschedulable: bool

    @classmethod
    def of(cls, node: Json) -> "NodeFacts":
        labels = node["metadata"].get("labels") or {}
        allocatable = (node.get("status") or {}).get("allocatable") or {}
        return cls(
            name=node["metadata"]["name"],
            labels={sys.intern(key): sys.intern(value) for key, value in labels.items()},
            taints=taints_of(node),
            allocatable={name: parse_amount(amount) for name, amount in allocatable.items()},
            is_unschedulable=bool((node.get("spec") or {}).get("unschedulable")),
        )

    @property
    def availability_zone(self) -> str:
        return self.labels.get(AVAILABILITY_ZONE_LABEL, "")

    @property
    def devices(self) -> set[str]:
        """Its extended resources and huge pages."""
        had = (name for name, amount in self.allocatable.items() if amount)
        return {name for name in had if "/" in name or name.startswith("hugepages-")}


def is_down(node: Json) -> bool:
    """Whether its kubelet is gone or not ready, as on a node that is switched off."""
    conditions = (node.get("status") or {}).get("conditions") or ()
    return any(each["type"] == "Ready" and each["status"] != "True" for each in conditions)


def traits(nodes: Mapping[str, NodeFacts]) -> dict[str, Traits]:
    """What sets each node apart from most of the others."""
    if not nodes:
        return {}
    devices = [each.devices for each in nodes.values()]
    holders = Counter(name for names in devices for name in names)
    scarce = {name for name, count in holders.items() if count <= _FEW * len(nodes)}
    sizes = np.array(
        [[each.allocatable.get(name, 0.0) for name in ("cpu", "memory")] for each in nodes.values()]
    )
    usual = np.quantile(sizes, 1 - _FEW, axis=0, method="inverted_cdf")
    is_large = (sizes > _MUCH_LARGER * usual).any(axis=1).tolist()
    return {
        name: Traits(node.availability_zone, large, not scarce.isdisjoint(names))
        for (name, node), large, names in zip(nodes.items(), is_large, devices, strict=True)
    }
