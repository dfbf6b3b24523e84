"""The nodes that a pod could plausibly have used, as no scheduler offers any in shadow mode."""

from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from coldaisle_cluster.api import Json
from coldaisle_cluster.needs import Needs, Taint, taints_of
from coldaisle_cluster.quantities import parse_amount
from coldaisle_cluster.selectors import all_select

_CORDON = Taint("node.kubernetes.io/unschedulable", "", "NoSchedule")
_SLACK = 1e-6


class _Node(NamedTuple):
    labels: Mapping[str, str]
    taints: tuple[Taint, ...]
    """Those that bar pods. A node that is not ready has one."""
    allocatable: Mapping[str, float]


def is_tied_down(pod: Json, needs: Needs) -> bool:
    """Whether its nodes depend on other pods, volumes or devices, which `Choices` cannot see."""
    spec = pod["spec"]
    volumes = spec.get("volumes") or ()
    return bool(
        needs.host_ports
        or spec.get("resourceClaims")
        or any(each.is_required for each in needs.pod_terms)
        or any(each.is_required for each in needs.spreads)
        or any("persistentVolumeClaim" in each or "ephemeral" in each for each in volumes)
    )


class Choices:
    """Knows cordons, taints, node selectors, required node affinity and every kind of request."""

    def __init__(self) -> None:
        self._nodes: dict[str, _Node] = {}
        self._pods: dict[str, tuple[str, tuple[tuple[str, float], ...]]] = {}
        self._taken: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))

    def put_node(self, item: Json) -> None:
        spec = item.get("spec") or {}
        allocatable = (item.get("status") or {}).get("allocatable") or {}
        taints = [each for each in taints_of(item) if each.effect != "PreferNoSchedule"]
        self._nodes[item["metadata"]["name"]] = _Node(
            labels=item["metadata"].get("labels") or {},
            taints=(*taints, _CORDON) if spec.get("unschedulable") else tuple(taints),
            allocatable={name: parse_amount(amount) for name, amount in allocatable.items()},
        )

    def drop_node(self, name: str) -> None:
        self._nodes.pop(name, None)

    def put_pod(self, uid: str, node: str, needs: Needs) -> None:
        self.drop_pod(uid)
        self._pods[uid] = node, needs.requests
        for resource, amount in needs.requests:
            self._taken[node][resource] += amount

    def drop_pod(self, uid: str) -> None:
        if uid in self._pods:
            node, requests = self._pods.pop(uid)
            for resource, amount in requests:
                self._taken[node][resource] -= amount
            if not self._taken[node]["pods"]:
                del self._taken[node]

    def nodes_for(self, needs: Needs) -> list[str]:
        return [name for name, node in self._nodes.items() if self._admits(name, node, needs)]

    def _admits(self, name: str, node: _Node, needs: Needs) -> bool:
        taken = self._taken.get(name, {})
        return (
            all(any(each.tolerates(taint) for each in needs.tolerations) for taint in node.taints)
            and all_select(needs.node_selectors, name, node.labels)
            and all(
                taken.get(resource, 0.0) + amount <= node.allocatable.get(resource, 0.0) + _SLACK
                for resource, amount in needs.requests
                if amount
            )
        )
