"""The nodes that a pod could plausibly have used, as no scheduler offers any in shadow mode."""

from collections import defaultdict
from collections.abc import Mapping

from coldaisle_cluster.objects.needs import Needs, Taint
from coldaisle_cluster.objects.nodes import NodeFacts
from coldaisle_cluster.objects.selectors import all_select
from coldaisle_cluster.state.pending import PendingPod

_CORDON = Taint("node.kubernetes.io/unschedulable", "", "NoSchedule")
_SLACK = 1e-6


def is_tied_down(pod: PendingPod) -> bool:
    """Whether its nodes depend on other pods, volumes or devices, which `Choices` cannot see."""
    needs = pod.needs
    return bool(
        needs.host_ports
        or pod.has_device_claims
        or pod.claims
        or any(each.is_required for each in needs.pod_terms)
        or any(each.is_required for each in needs.spreads)
    )


class Choices:
    """Knows cordons, taints, node selectors, required node affinity and every kind of request."""

    def __init__(self, nodes: Mapping[str, NodeFacts]) -> None:
        """`nodes` is kept current by its owner."""
        self._nodes = nodes
        self._pods: dict[str, tuple[str, tuple[tuple[str, float], ...]]] = {}
        self._taken: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))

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

    def _admits(self, name: str, node: NodeFacts, needs: Needs) -> bool:
        taken = self._taken.get(name, {})
        # A node that is not ready has a taint too.
        taints = [each for each in node.taints if each.effect != "PreferNoSchedule"]
        taints += [_CORDON] * node.is_unschedulable
        return (
            all(any(each.tolerates(taint) for each in needs.tolerations) for taint in taints)
            and all_select(needs.node_selectors, name, node.labels)
            and all(
                taken.get(resource, 0.0) + amount <= node.allocatable.get(resource, 0.0) + _SLACK
                for resource, amount in needs.requests
                if amount
            )
        )
