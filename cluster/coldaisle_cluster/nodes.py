"""What kube-scheduler reads of a node, and whether the node is down."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass

from coldaisle_cluster.api import Json
from coldaisle_cluster.needs import Taint, taints_of
from coldaisle_cluster.quantities import parse_amount
from coldaisle_cluster.selectors import Labels

AVAILABILITY_ZONE_LABEL = "topology.kubernetes.io/zone"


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


def is_down(node: Json) -> bool:
    """Whether its kubelet is gone or not ready, as on a node that is switched off."""
    conditions = (node.get("status") or {}).get("conditions") or ()
    return any(each["type"] == "Ready" and each["status"] != "True" for each in conditions)
